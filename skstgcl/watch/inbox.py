"""Requests from a command to the watcher.

Each is a file in the state folder, so only those who may write there can end a page. It stays until
its effect is saved, and the answers are renamings, which work on a full disk.
"""

import json
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skstgcl._frontend import files

_WAITING, _UNSAVED, _REFUSED = ".json", ".unsaved", ".refused"
_FIRST_FORM = "accept-"  # and the incident's id, as the name of an empty file
_LOOK_SECONDS = 0.1


@dataclass(frozen=True)
class Request:
    path: Path
    command: str
    arguments: dict[str, Any]

    @property
    def is_new(self) -> bool:
        return self.path.suffix != _UNSAVED

    def done(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def refuse(self, reason: str) -> None:
        with suppress(OSError):
            self.path.with_suffix(_REFUSED).write_text(reason, "utf-8")
        self.done()

    def postpone(self) -> None:
        """Its effect could not be saved. A sender that still waits takes it back."""
        with suppress(OSError):
            self.path.rename(self.path.with_suffix(_UNSAVED))


def waiting(folder: Path) -> list[Request]:
    """Oldest first."""
    requests = [
        Request(path, "accept", {"id": int(number)})
        for path in folder.glob(f"{_FIRST_FORM}*")
        if (number := path.stem.removeprefix(_FIRST_FORM)).isdecimal() and path.suffix != _REFUSED
    ]
    for path in sorted(folder.glob("request-*")):
        if path.suffix in (_WAITING, _UNSAVED):
            try:
                requests.append(Request(path, **json.loads(path.read_bytes())))
            except OSError, ValueError, TypeError:
                requests.append(Request(path, "unreadable", {}))
    return requests


def send(folder: Path, command: str, **arguments: Any) -> Path:
    path = folder / f"request-{time.time_ns()}-{secrets.token_hex(4)}{_WAITING}"
    with files.replacing(path) as file:
        file.write(json.dumps({"command": command, "arguments": arguments}).encode())
    return path


def is_answered(request: Path, seconds: float) -> bool:
    """False if the request still waits after that long. A refusal or a failure is raised."""
    deadline = time.monotonic() + seconds
    while request.exists():
        if time.monotonic() > deadline:
            return False
        time.sleep(_LOOK_SECONDS)
    with suppress(FileNotFoundError):
        request.with_suffix(_UNSAVED).unlink()
        raise OSError("The watcher cannot write its state, so nothing has changed. See its log.")
    if (refusal := request.with_suffix(_REFUSED)).exists():
        reason = refusal.read_text("utf-8")
        refusal.unlink()
        raise ValueError(reason or "The watcher refused. See its log.")
    return True

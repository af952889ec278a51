"""The file of verdicts in a watcher's folder. Commands write it, and the watcher only reads it."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skstgcl._frontend import files
from skstgcl.feedback import Feedback
from skstgcl.feedback._file import signature_as_plain
from skstgcl.feedback._signature import Signature
from skstgcl.watch.ledger import Event

log = logging.getLogger("skstgcl.watch")


def path_in(folder: Path) -> Path:
    return folder / "verdicts.json"


def read(path: Path) -> Feedback:
    """There is no file before the first verdict."""
    try:
        return Feedback.load(path)
    except FileNotFoundError:
        return Feedback()


@contextmanager
def editing(path: Path) -> Iterator[Feedback]:
    """The lock keeps two commands from losing one another's verdicts."""
    refusal = f"Another command is changing {path}. Try again."
    with files.locked(path.with_name(f"{path.name}.lock"), refusal):
        yield (feedback := read(path))
        feedback.save(path)


def journal_line(event: Event) -> str:
    """That of a closing keeps what the incident looked like, for a verdict that comes later."""
    if event.name != "closed":
        return event.as_json()
    signature = signature_as_plain(Signature.of(event.incident.explanation))
    return json.dumps(json.loads(event.as_json()) | {"signature": signature}) + "\n"


class Follower:
    """``feedback`` is from the latest file that could be read, so damage never stops the paging."""

    def __init__(self, folder: Path) -> None:
        self.feedback = Feedback()
        self._path = path_in(folder)
        self._version: tuple[int, ...] | None = None

    def refresh(self) -> None:
        try:
            status = self._path.stat()
            version = status.st_ino, status.st_size, status.st_ctime_ns
        except OSError:
            version = None
        if version == self._version:
            return
        self._version = version
        try:
            self.feedback = read(self._path)
        except (OSError, ValueError) as error:
            log.error("The verdicts stay as they were. %s", error)
        else:
            log.info("verdicts: %d", len(self.feedback))

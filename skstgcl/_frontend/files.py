"""Writing files so that a crash loses nothing, and reading those that are not metrics."""

import csv
import hashlib
import pickle
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import pandas as pd

from skstgcl import _saving
from skstgcl._atomic import DRAFTS as DRAFTS
from skstgcl._atomic import replacing as replacing

_SEAL = b"skstgcl state, sha256:"  # then the digest, and the pickle
_LOCK_SECONDS = 1  # outlasts a command that only looks whether the lock is held


@contextmanager
def locked(path: Path, refusal: str) -> Iterator[None]:
    """The system frees the lock when the process ends, however it ends."""
    try:
        lock = filelock.FileLock(path).acquire(timeout=_LOCK_SECONDS)
    except filelock.Timeout:
        raise BlockingIOError(refusal) from None
    with lock:
        yield


def save_state(path: Path, command: str, state: dict[str, Any], copy: Path | None = None) -> None:
    """The ``copy`` comes first, so that ``path`` is as it was after any error."""
    content = pickle.dumps(_saving.stamp() | {"command": command, "state": state}, protocol=5)
    seal = _seal(content)
    for target in filter(None, [copy, path]):
        with replacing(target) as file:
            file.writelines([seal, content])


def _seal(content: bytes) -> bytes:
    return _SEAL + hashlib.sha256(content).digest()


def load_state(path: Path, command: str) -> dict[str, Any] | None:
    """None before the first save. A state from before there were checksums loads unchecked."""
    if not path.exists():
        return None
    refusal = f"{path} is no state of 'skstgcl {command}', or it is damaged. Move it away."
    content = path.read_bytes()
    if content.startswith(_SEAL):
        size = len(_seal(b""))
        seal, content = content[:size], content[size:]
        if seal != _seal(content):
            raise ValueError(refusal)
    # Text can be a valid pickle that imports a module, so a misplaced CSV is never loaded.
    if not content.startswith(b"\x80\x05"):
        raise ValueError(refusal)
    try:
        saved = pickle.loads(content)
    except Exception as error:  # a broken pickle can raise anything
        raise ValueError(f"{path}: {error}" if "skstgcl" in str(error) else refusal) from None
    if not isinstance(saved, dict) or saved.get("command") != command:
        raise ValueError(refusal)
    _saving.check_format(saved)
    return saved["state"]


def read_columns(file: Path, names: list[str], optional: Collection[str] = ()) -> pd.DataFrame:
    """Text columns of a small CSV that a person wrote."""
    try:
        table = pd.read_csv(file, sep=None, engine="python", dtype=str, encoding="utf-8-sig")
        table = table.rename(columns=lambda name: name.strip().lower())
        table = table[[*names, *(name for name in optional if name in table)]]
        return table.dropna(how="all").apply(lambda cells: cells.str.strip())
    except (ValueError, KeyError, csv.Error):
        raise ValueError(f"{file} must be a CSV with the columns {' and '.join(names)}.") from None

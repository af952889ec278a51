"""Writing a file so that a crash loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

DRAFTS = ".skstgcl-*.tmp"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """``path`` holds its old content or all of the new one, whenever the process dies."""
    target = path.resolve()
    draft = target.with_name(DRAFTS.replace("*", secrets.token_hex(8)))
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        # A full disk names no file, and any other fault names the draft.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _sync_folder(path: Path) -> None:
    """A power cut must not undo the renaming. Not every system can do this."""
    with suppress(OSError):
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

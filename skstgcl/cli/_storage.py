"""Checks on the files that the commands write, and the model that they read."""

import os
import tempfile
from pathlib import Path

import joblib

from skstgcl import AdaptiveSTGraphDetector, Feedback


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse now what would fail, or destroy an input, after minutes of work."""
    if path.exists():
        if not path.is_file():
            raise ValueError(f"Cannot write {path}: it is not a regular file.")
        if any(source and source.exists() and path.samefile(source) for source in inputs):
            raise ValueError(f"Cannot write {path}: it is an input of this command.")
        if not os.access(path, os.W_OK):
            raise ValueError(f"Cannot write {path}: it is read-only.")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}.") from None


def load_verdicts(path: Path | None) -> Feedback | None:
    return None if path is None else Feedback.load(path)


def load_model(path: Path, device: str | None) -> AdaptiveSTGraphDetector:
    refusal = f"{path} is not a model from 'skstgcl fit', or it is damaged."
    with path.open("rb") as file:
        # Text can be a valid pickle that imports a module, so a misplaced CSV is never loaded.
        if not file.peek(2).startswith((b"\x80", b"x", b"\x1f\x8b", b"BZ", b"\xfd7", b"]\x00")):
            raise ValueError(f"{refusal} The model comes before the file of metrics.")
        try:
            detector = joblib.load(file)
        except Exception as error:  # a broken pickle can raise anything
            raise ValueError(error if "skstgcl" in str(error) else refusal) from None
    if type(detector) is not AdaptiveSTGraphDetector:
        raise ValueError(
            f"{path} holds a {type(detector).__name__}, not an AdaptiveSTGraphDetector."
        )
    return detector.set_params(device=device) if device else detector

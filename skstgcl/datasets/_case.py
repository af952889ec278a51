"""The one form that every source is read into."""

import io
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import pandas as pd

from skstgcl.datasets._download import Files


class Case(NamedTuple):
    train: pd.DataFrame
    test: pd.DataFrame
    test_labels: pd.Series | None = None
    incidents: pd.DataFrame | None = None
    graph: pd.DataFrame | None = None


def frame_of_incidents(records: Iterable[tuple[Any, Any, list[str], str | None]]) -> pd.DataFrame:
    frame = pd.DataFrame(records, columns=["start", "end", "culprits", "kind"])
    return frame.astype(dict.fromkeys(["start", "end"], "datetime64[us]"))


def matching(files: Files, pattern: str) -> list[str]:
    return sorted(path for path in files if fnmatchcase(path, pattern))


def only_file(files: Files, pattern: str) -> bytes:
    (path,) = matching(files, pattern)
    return files[path]


def read_csv(content: bytes, **options: Any) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(content), **options)

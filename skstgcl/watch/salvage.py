"""Reading all that can be read: a query that fails for a few rows loses only those."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from skstgcl.io._server import Unreachable
from skstgcl.watch.source import Errors, Reading, Source

_FINEST_AFTER_WAITING = 30  # rows; each further request may take the whole timeout


class Rows(NamedTuple):
    values: pd.DataFrame  # a row for each time, in UTC
    failed: pd.DataFrame  # whether each query failed for it
    errors: Errors

    def take(self, rows: np.ndarray | slice) -> Rows:
        return Rows(self.values[rows], self.failed[rows], self.errors)


def read(
    source: Source, times: pd.DatetimeIndex, like: Reading | None, latest: pd.Timestamp
) -> Rows:
    """If no query works for the ``latest`` row either, the fault is not in these rows: raise."""
    names = list(source.config.queries)
    frame, errors = source.attempt(times, like, names)
    if len(errors) == len(names):
        first, *_ = errors.values()
        if isinstance(first, Unreachable) or times[0] == latest:
            raise first
        if len(source.attempt(pd.DatetimeIndex([latest]), like, names)[1]) == len(names):
            raise first
    frames, failed = [_in_utc(frame).reindex(times)], pd.DataFrame(False, times, names)
    for name, error in errors.items():
        finest = 1 if isinstance(error, ValueError) else _FINEST_AFTER_WAITING
        parts, lost = _around_faults(source, name, times, like, finest)
        failed[name] = times.isin(lost)
        frames += [pd.concat(parts).reindex(times)] if parts else []
    values = pd.concat(frames, axis=1) if frames[1:] else frames[0]
    return Rows(values, failed, {name: errors[name] for name in errors if failed[name].any()})


def _around_faults(
    source: Source, name: str, times: pd.DatetimeIndex, like: Reading | None, finest: int
) -> tuple[list[pd.DataFrame], list[pd.Timestamp]]:
    """Halve the ``times`` that have failed. A span that fails at both ends is given up whole."""

    def fails(piece: pd.DatetimeIndex) -> bool:
        return bool(source.attempt(piece, like, [name])[1])

    parts, lost, failing = [], [], [times]
    while failing:
        piece = failing.pop()
        if len(piece) <= finest or (fails(piece[-1:]) and fails(piece[:1])):
            lost += list(piece)
            continue
        for half in piece[: len(piece) // 2], piece[len(piece) // 2 :]:
            frame, errors = source.attempt(half, like, [name])
            if errors:
                failing.append(half)
            elif frame.size:
                parts.append(_in_utc(frame))
    return parts, lost


def _in_utc(frame: pd.DataFrame) -> pd.DataFrame:
    frame.attrs = {}  # which pandas would copy in each operation
    return frame.tz_convert("UTC")

"""Long spans of rows, in pieces that fit in memory and around rows that cannot be read."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.watch.source import Source

_CELLS_AT_ONCE = 1_000_000
_MOST_ROWS_SCORED, _MOST_ROWS_LEARNED = 2000, 10_000
_SAMPLE_ROWS = 300  # enough to tell a counter from a gauge
_FINEST_HISTORY_ROWS = 30


def history(source: Source, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    """For a fit. Its last rows settle how the others are read. Empty if nothing is found."""
    step = source.config.step
    times = pd.date_range(start.tz_convert("UTC").ceil(step), end.tz_convert("UTC"), freq=step)
    try:
        latest = source.found(times[-(n_rows := _SAMPLE_ROWS) :])
    except ValueError:  # if this fails too, the fault is not in a few rows
        latest = source.found(times[-(n_rows := _FINEST_HISTORY_ROWS) :])
    if latest.empty:
        frame = source.found(times)
    else:
        read = partial(source.found, like=latest.attrs["reading"])
        earlier = _cut(times[:-n_rows], latest.shape[1], _MOST_ROWS_LEARNED)
        frames = [_readable(read, piece, _FINEST_HISTORY_ROWS) for piece in earlier]
        frame = pd.concat([frame for frame in [*frames, latest] if frame.size])
        frame.attrs = latest.attrs
    return source.without_outages(frame, frame.index) if len(frame) else frame


def pieces(
    source: Source, detector: AdaptiveSTGraphDetector, after: pd.Timestamp, until: pd.Timestamp
) -> Iterator[tuple[pd.DataFrame, pd.Timestamp]]:
    """For a stream: each piece's rows, if any, and the time up to which it was read."""
    step, like = source.config.step, getattr(detector, "reading_", None)
    read, phase = partial(source.rows, like=like), pd.Timedelta(like["phase"] if like else 0, "us")
    first = (after.tz_convert("UTC") - phase).floor(step) + phase + step
    times = pd.date_range(first, until.tz_convert("UTC"), freq=step)
    for piece in _cut(times, detector.n_features_in_, _MOST_ROWS_SCORED):
        try:
            frame = read(piece)
        except ValueError:
            if len(times) == 1:
                raise
            read(times[-1:])  # if this fails too, the fault is not in the rows
            frame = _readable(read, piece, finest=1)
        if frame.columns.empty:  # all services are silent, and a table needs a column to say so
            names = [detector.feature_names_in_[0].rsplit("__", 1)]
            frame = frame.reindex(columns=pd.MultiIndex.from_tuples(names))
        yield frame, piece[-1]


def _cut(times: pd.DatetimeIndex, n_series: int, most_rows: int) -> list[pd.DatetimeIndex]:
    size = min(max(1, _CELLS_AT_ONCE // n_series), most_rows)
    return [times[row : row + size] for row in range(0, len(times), size)]


def _readable(
    read: Callable[[pd.DatetimeIndex], pd.DataFrame], times: pd.DatetimeIndex, finest: int
) -> pd.DataFrame:
    """A query that fails for a few rows, as on a duplicate series, must not cost all others."""
    frames, waiting, refusal, n_lost = [], [times], None, 0
    while waiting:
        try:
            frames.append(read(piece := waiting.pop()))
        except ValueError as error:
            if len(piece) > finest:
                waiting += [piece[len(piece) // 2 :], piece[: len(piece) // 2]]
            else:
                refusal, n_lost = error, n_lost + len(piece)
    if refusal:
        warnings.warn(f"{n_lost:,} rows up to {times[-1]} are left out: {refusal}", stacklevel=2)
    frames = [frame for frame in frames if len(frame)]
    return pd.concat(frames) if frames else pd.DataFrame()

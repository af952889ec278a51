"""Long spans of rows, in pieces that fit in memory, without those that cannot be trusted."""

import warnings
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.watch import salvage
from skstgcl.watch.salvage import Rows
from skstgcl.watch.source import Errors, Reading, Source

_CELLS_AT_ONCE = 1_000_000
_MOST_ROWS_SCORED, _MOST_ROWS_LEARNED = 2000, 10_000
_SAMPLE_ROWS = 300, 30, 1  # the first is enough to tell a counter from a gauge


class QueriesFailed(ConnectionError):
    """All that the model needs, though not all that there are."""

    def __init__(self, errors: Errors) -> None:
        super().__init__(str(next(iter(errors.values()))))
        self.names = list(errors)


def history(
    source: Source, start: pd.Timestamp, end: pd.Timestamp, spare: Collection[str] = ()
) -> pd.DataFrame:
    """For a fit. Its last rows settle how the others are read. Empty if nothing is found.

    A query that fails throughout is an error, unless it is ``spare`` and another finds something.
    """
    step = source.config.step
    times = pd.date_range(start.tz_convert("UTC").ceil(step), end.tz_convert("UTC"), freq=step)
    sample, like = _sample(source, times, spare)
    frames = []
    for piece in _cut(times, sample.shape[1], _MOST_ROWS_LEARNED):
        rows = salvage.read(source, piece, like, latest=times[-1])
        _warn_of_failures(rows)
        frames.append(rows.values)
    frame = pd.concat(frames).dropna(how="all")
    if frame.empty:
        return frame
    frame = frame[source.is_scraped(frame, frame.index)]
    if not like:
        raise ValueError("The queries fail for too many rows. Try 'skstgcl watch --check'.")
    frame = _in_zone(frame, source, like)
    frame.attrs["reading"] = like | {"services": "\n".join(frame.columns.unique(0))}
    return frame


def polls(
    source: Source, detector: AdaptiveSTGraphDetector, after: pd.Timestamp, until: pd.Timestamp
) -> Iterator[tuple[Rows, pd.Timestamp]]:
    """Each piece's rows in which Prometheus was scraping, and the time up to which it was read.

    A row for which all of the model's queries fail is left out, once a later one can be read.
    """
    config, like = source.config, getattr(detector, "reading_", None)
    step, phase = config.step, pd.Timedelta(like["phase"] if like else 0, "us")
    first = (after.tz_convert("UTC") - phase).floor(step) + phase + step
    times = pd.date_range(first, until.tz_convert("UTC"), freq=step)
    for piece in _cut(times, detector.n_features_in_, _MOST_ROWS_SCORED):
        rows, end = salvage.read(source, piece, like, latest=times[-1]), piece[-1]
        is_kept, is_stuck = source.is_scraped(rows.values, piece), False
        if rows.errors:
            learned = learned_series(detector).unique("metric").intersection(list(config.queries))
            needed = list(learned.difference(config.may_be_empty)) or list(learned)
            is_blind = rows.failed[needed or list(config.queries)].all(axis=1).to_numpy()
            is_kept &= ~is_blind
            if is_stuck := is_blind[-1] and end == times[-1]:
                end = piece[~is_blind][-1] if not is_blind.all() else piece[0] - step
            _warn_of_failures(rows.take(is_blind & (piece <= end)))
        rows = rows.take(is_kept)
        values = rows.values
        if values.columns.empty:  # all services are silent, and a table needs a column to say so
            values = values.reindex(columns=learned_series(detector)[:1])
        yield rows._replace(values=_in_zone(values, source, like)), end
        if is_stuck:
            raise QueriesFailed(rows.errors)


def pieces(
    source: Source, detector: AdaptiveSTGraphDetector, after: pd.Timestamp, until: pd.Timestamp
) -> Iterator[tuple[pd.DataFrame, pd.Timestamp]]:
    """As ``polls``, for a command that can end with an error: only the rows that are whole."""
    for rows, end in polls(source, detector, after, until):
        for name, error in rows.errors.items():
            if len(rows.failed) and rows.failed[name].iloc[-1] and until - end < source.config.step:
                raise error
        _warn_of_failures(rows)
        yield rows.values[~rows.failed.any(axis=1).to_numpy()], end


def learned_series(detector: AdaptiveSTGraphDetector) -> pd.MultiIndex:
    nodes = set(detector.nodes_)

    def split(name: str) -> tuple[str, str]:  # either part may hold the separator
        cuts = [cut for cut in range(len(name)) if name.startswith("__", cut)]
        cut = max((cut for cut in cuts if name[:cut] in nodes), default=cuts[-1])
        return name[:cut], name[cut + 2 :]

    pairs = [split(name) for name in detector.feature_names_in_]
    return pd.MultiIndex.from_tuples(pairs, names=["service", "metric"])


def _sample(
    source: Source, times: pd.DatetimeIndex, spare: Collection[str]
) -> tuple[pd.DataFrame, Reading | None]:
    """The most of the last rows for which the fewest queries fail."""
    names, attempts = list(source.config.queries), []
    for n_rows in _SAMPLE_ROWS:
        attempts.append(source.attempt(times[-n_rows:], None, names))
        if not any(isinstance(error, ValueError) for error in attempts[-1][1].values()):
            break
    sample, errors = min(attempts, key=lambda attempt: len(attempt[1]))
    for name, error in errors.items():
        if name not in spare or sample.empty:
            raise error
    if sample.empty:
        sample, _ = source.attempt(times, None, names)
    return sample, sample.attrs.get("reading")


def _in_zone(frame: pd.DataFrame, source: Source, like: Reading | None) -> pd.DataFrame:
    own_zone = source.config.reading.get("timezone", "UTC")
    zone = like["zone"] if like else own_zone
    return frame.tz_convert(zone) if zone else frame.tz_convert(own_zone).tz_localize(None)


def _cut(times: pd.DatetimeIndex, n_series: int, most_rows: int) -> list[pd.DatetimeIndex]:
    size = int(np.clip(_CELLS_AT_ONCE // max(n_series, 1), 1, most_rows))
    return [times[row : row + size] for row in range(0, len(times), size)]


def _warn_of_failures(rows: Rows) -> None:
    for name, error in rows.errors.items():
        if len(lost := rows.failed.index[rows.failed[name]]):
            message = f"{len(lost):,} rows of {name!r} up to {lost[-1]} are left out: {error}"
            warnings.warn(message, stacklevel=3)

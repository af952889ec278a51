"""What a stream is given in place of a query that is down.

A missing cell is no evidence, and mostly that is right. But a service that has no other series
would read as dead, one whose other series stand still as frozen, and an open incident as over.
"""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.streaming import Stream
from skstgcl.watch.feed import learned_series

_ROWS_KEPT = 30
_FLICKER = 1e-6  # of a stand-in, which keeps it from reading as frozen


@dataclass
class Memory:
    """Each query's last rows before it went down, and the last row of all."""

    rows: dict[str, pd.DataFrame] = field(default_factory=dict)
    last: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))

    def note(self, frame: pd.DataFrame, down: Collection[str] = ()) -> None:
        frame = frame[-_ROWS_KEPT:].tz_convert("UTC")
        services, metrics = (frame.columns.get_level_values(level) for level in (0, 1))
        for name in {*self.rows, *frame.columns.unique(1)}.difference(down):
            is_own = metrics == name
            new = pd.DataFrame(frame.to_numpy()[:, is_own], frame.index, services[is_own])
            kept = pd.concat([self.rows[name], new]) if name in self.rows else new
            self.rows[name] = kept[-_ROWS_KEPT:].dropna(axis=1, how="all").copy()
        self.last = frame.iloc[-1].copy()

    def as_plain(self) -> dict[str, Any]:
        """The pickles of pandas do not carry across its versions."""
        return {
            name: (rows.to_numpy(), rows.index.as_unit("ns").asi8, list(rows.columns))
            for name, rows in self.rows.items()
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        return cls(
            {
                name: pd.DataFrame(values, pd.to_datetime(times, utc=True), services)
                for name, (values, times, services) in plain.items()
            }
        )


def covered(
    frame: pd.DataFrame,
    failed: Collection[str],
    empty: Collection[str],
    optional: Collection[str],
    memory: Memory,
    detector: AdaptiveSTGraphDetector,
    stream: Stream,
) -> pd.DataFrame:
    """``frame`` with stand-ins where the ``failed`` and ``empty`` queries would mislead.

    A service that only empty queries describe is left silent, since its exporter may have died.
    """
    series = learned_series(detector)
    services, queries = (series.get_level_values(level) for level in (0, 1))
    if not len(hidden := series[queries.isin([*failed, *empty])]):
        return frame
    owners = hidden.get_level_values(0)

    def of_owners(cells: pd.DataFrame) -> np.ndarray:
        return cells.T.groupby(level=0).any().T.reindex(columns=owners, fill_value=False).to_numpy()

    seen = frame.reindex(columns=series)
    before = seen.shift()
    if len(memory.last):
        before.iloc[0] = memory.last.reindex(series)
    is_alive, is_moving = of_owners(seen.notna()), of_owners(seen.notna() & seen.ne(before))
    has_witness = owners.isin(services[~queries.isin([*failed, *optional])])
    has_failed = hidden.get_level_values(1).isin(failed)
    is_held = has_failed & hidden.isin([pair for i in stream.incidents for pair in i.metrics])
    is_needed = (is_alive & ~is_moving) | (has_failed & ~has_witness) | (is_held & is_alive)
    if not (is_used := is_needed.any(axis=0)).any():
        return frame
    stand_ins = _stand_ins(frame.index, hidden[is_used], is_held[is_used], memory, detector)
    others = frame.drop(columns=stand_ins.columns, errors="ignore")
    return pd.concat([others, stand_ins.where(is_needed[:, is_used])], axis=1)


def _stand_ins(
    times: pd.DatetimeIndex,
    series: pd.MultiIndex,
    is_held: np.ndarray,
    memory: Memory,
    detector: AdaptiveSTGraphDetector,
) -> pd.DataFrame:
    """What the model expects, at the level of the last good rows. A held series stays as it was."""
    blank, parts = pd.DataFrame(np.nan, times, series), []
    for name in series.unique(1):
        columns = series[is_own := series.get_level_values(1) == name]
        recent = blank[columns][:0]
        if name in memory.rows:
            recent = memory.rows[name].reindex(columns=columns.get_level_values(0))
            recent = recent.set_axis(columns, axis=1).tz_convert(times.tz)
        with warnings.catch_warnings(action="ignore"):  # of the series that these rows lack
            _, expected = detector.observed_and_expected(pd.concat([recent, blank[columns]]))
        expected = expected.reindex(columns=columns)
        values = expected[len(recent) :]
        if len(recent):
            ratio = (recent / expected[: len(recent)].where(expected > 0)).median()
            last = recent.ffill(limit=1).iloc[-1]
            values = (values * ratio).fillna(recent.median())
            # A service that was silent before the query went down stays so.
            values.iloc[:, :] = np.where(is_held[is_own] | last.isna(), last, values)
        parts.append(values)
    return pd.concat(parts, axis=1)[series].mul(1 + _FLICKER * np.sin(times.asi8), axis=0)

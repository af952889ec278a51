"""What the detector could not see. A report must not pass that off as calm."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from skstgcl._validation.clock import LONG_GAP_STEPS
from skstgcl._validation.kinds import metric_of

_SKIPS_A_ROW = 1.5  # steps


class Absence(NamedTuple):
    """The gaps of one service or series, or one hole in all the data."""

    name: Any
    total: pd.Timedelta
    n_gaps: int
    start: pd.Timestamp  # of the longest gap
    end: pd.Timestamp


@dataclass(frozen=True)
class Coverage:
    """Each list has the longest absence first."""

    holes: list[Absence]
    services: list[Absence]
    series: list[Absence]
    unscored: list[Hashable]

    @classmethod
    def of(
        cls,
        observed: pd.DataFrame,
        kinds: Mapping[Any, str],
        step: pd.Timedelta,
        unscored: list[Hashable],
    ) -> Self:
        """An absence counts once, at its widest. Errors are absent when there are none."""
        is_seen = observed.notna()
        has_data = is_seen.any(axis=1)
        reports = is_seen.T.groupby(level=0, sort=False).any().T
        due = is_seen.loc[:, [kinds[metric_of(name)] != "errors" for name in is_seen]]
        is_silent = ~reports[due.columns.unique(0)] & has_data.to_numpy()[:, None]
        is_missing = ~due & reports[due.columns.get_level_values(0)].to_numpy()
        # A counter's first row has no rate, and one failed scrape hides nothing.
        is_lasting = (is_missing.sum() > LONG_GAP_STEPS) | ~due.any()
        return cls(
            _holes(observed.index, has_data.to_numpy(), step) if due.shape[1] else [],
            _absences(is_silent, step),
            _absences(is_missing.loc[:, is_lasting], step),
            unscored,
        )

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def without_data(self) -> pd.Timedelta:
        return sum((hole.total for hole in self.holes), pd.Timedelta(0))


def _holes(index: pd.DatetimeIndex, has_data: np.ndarray, step: pd.Timedelta) -> list[Absence]:
    """Rows that are absent, or empty."""
    edges = index[has_data].insert(0, index[0] - step)
    edges = edges.insert(len(edges), index[-1] + step)
    is_hole = edges[1:] - edges[:-1] > _SKIPS_A_ROW * step
    holes = [
        Absence(None, after - before - step, 1, before + step, max(after - step, before + step))
        for before, after in zip(edges[:-1][is_hole], edges[1:][is_hole], strict=True)
    ]
    return sorted(holes, key=lambda hole: -hole.total)


def _absences(is_absent: pd.DataFrame, step: pd.Timedelta) -> list[Absence]:
    absences, index = [], is_absent.index
    for name, column in is_absent.loc[:, is_absent.any()].items():
        changes = np.flatnonzero(np.diff(column.to_numpy(), prepend=False, append=False))
        first, stop = changes.reshape(-1, 2).T
        longest = (stop - first).argmax()
        start, end = index[first[longest]], index[stop[longest] - 1]
        absences.append(Absence(name, int(column.sum()) * step, len(first), start, end))
    return sorted(absences, key=lambda absence: -absence.total)

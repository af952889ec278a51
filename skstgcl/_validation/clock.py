"""Timestamps as the model needs them: the step, the gaps, and the time on the wall."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timezone
from typing import Self

import numpy as np
import pandas as pd
import pyarrow

from skstgcl import _constants as constants
from skstgcl._validation.table import Table

LONG_GAP_STEPS = 3.5
_NANOSECONDS = 1e9


@dataclass(frozen=True)
class Clock:
    step: float | None  # seconds between rows; None when the fit had no timestamps
    zone: str | int | None  # a zone's name, a fixed offset in seconds, or None for naive times

    @classmethod
    def learn(cls, index: pd.Index) -> Self:
        if not isinstance(index, pd.DatetimeIndex):
            return cls(None, None)
        return cls(_usual_step(index), describe_zone(index))

    def steps_since_previous(self, table: Table, previous: int | None) -> np.ndarray:
        """Each row's distance from the one before it; ``previous`` is in epoch nanoseconds."""
        instants = table.instants
        if self.step is None or instants is None:
            return np.ones(len(table.values))
        before = np.concatenate([instants[:1] if previous is None else [previous], instants[:-1]])
        return (instants - before) / (self.step * _NANOSECONDS)

    def wall_seconds(self, table: Table) -> np.ndarray:
        """Seconds since the epoch on the training data's wall clock, which people's load obeys."""
        if table.instants is None:
            raise ValueError(
                "The detector learned a daily or weekly seasonality from the timestamps in fit, "
                "but X has no timestamps. Pass a frame with a DatetimeIndex, or fit without one."
            )
        if has_zone(table.index) != (self.zone is not None):
            raise ValueError(
                "Only one of X and the training data has a time zone, so the time of day is "
                f"ambiguous. Use X.tz_localize(...) to match the fit (zone: {self.zone})."
            )
        if isinstance(self.zone, str):
            wall = to_zone(table.index, self.zone).tz_localize(None)
            return wall.as_unit("ns").asi8 / _NANOSECONDS
        return table.instants / _NANOSECONDS + (self.zone or 0)

    def rows_in(self, duration: int | pd.Timedelta) -> int:
        """Without timestamps a row counts as a minute."""
        if isinstance(duration, int):
            return duration
        return round(duration.total_seconds() / (self.step or 60.0))

    def rows_in_minutes(self, minutes: float) -> int:
        return round(60 * minutes / (self.step or 60.0))

    def minutes_in[Rows: (float, np.ndarray)](self, n_rows: Rows) -> Rows:
        return n_rows * (self.step or 60.0) / 60

    @property
    def brief_rows(self) -> int:
        """How long a fault takes to spread."""
        return max(1, self.rows_in_minutes(constants.BRIEF_MINUTES))

    @property
    def window_rows(self) -> int:
        """How long a usual ``rate()`` window repeats one event: a few steps, however long."""
        return max(self.brief_rows, constants.BRIEF_MINUTES)

    def warn_of_other_step(self, index: pd.Index) -> None:
        if self.step and isinstance(index, pd.DatetimeIndex) and len(index) >= 10:
            step = _usual_step(index)
            if not 0.5 < step / self.step < 2:
                warnings.warn(
                    f"X has a row every {step:g} s, but the fit had one every {self.step:g} s, so "
                    "the threshold does not hold. Resample X to the step of the fit.",
                    stacklevel=3,
                )


def chunks(steps: np.ndarray, most_rows: int) -> Iterator[slice]:
    """Cut the rows at each long gap, and so that no chunk is longer than ``most_rows``."""
    stops = [*(row + 1 for row in (steps[1:] > LONG_GAP_STEPS).nonzero()[0].tolist()), len(steps)]
    for first, stop in zip([0, *stops], stops, strict=False):
        for start in range(first, stop, most_rows):
            yield slice(start, min(start + most_rows, stop))


def _usual_step(index: pd.DatetimeIndex) -> float:
    return float(np.median(np.diff(index.as_unit("ns").asi8)) / _NANOSECONDS)


def to_zone(index: pd.DatetimeIndex, zone: str | int) -> pd.DatetimeIndex:
    return index.tz_convert(timezone(pd.Timedelta(seconds=zone)) if isinstance(zone, int) else zone)


def has_zone(index: pd.Index) -> bool:
    return isinstance(index.dtype, pd.DatetimeTZDtype)


def describe_zone(index: pd.DatetimeIndex) -> str | int | None:
    if not has_zone(index):
        return None
    if isinstance(index.tz, timezone):
        return int(index.tz.utcoffset(None).total_seconds())
    return pyarrow.timestamp("ns", index.tz).tz  # names zoneinfo, pytz and dateutil zones alike

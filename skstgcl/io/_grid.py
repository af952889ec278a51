"""One grid of times for all series. A row holds only what was known at its time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from skstgcl.io._options import Options
from skstgcl.io._samples import Samples
from skstgcl.io._times import SECOND

_USUAL_STEPS = SECOND * np.outer([1, 60], [1, 2, 5, 10, 15, 20, 30, 60]).ravel()
_JITTER_STEPS = 1.5
_BLOCK = 1 << 16


@dataclass(frozen=True)
class Grid:
    step: int
    phase: int

    @classmethod
    def find(cls, series: list[Samples], stamps: np.ndarray, options: Options) -> Self:
        own = _own_step(series)
        step = round(options.step * SECOND) if options.step else own or 1
        if own and own >= 2 * step and max(len(samples.stamps) for samples in series) > 3:
            fix = "a longer `step`" if "step" in options.given else "data at the training step"
            raise ValueError(
                f"The series have a sample every {own / SECOND:g} s, too few for a row every "
                f"{step / SECOND:g} s. Pass {fix}."
            )
        if "phase" in options.earlier:
            return cls(step, options.earlier["phase"] % step)
        phases, counts = np.unique(pd.unique(stamps[:_BLOCK]) % step, return_counts=True)
        return cls(step, int(phases[counts.argmax()]) if counts.max() > 0.75 * counts.sum() else 0)

    def at_or_after(self, stamps: np.ndarray) -> np.ndarray:
        return self.phase - (self.phase - stamps) // self.step * self.step

    def rows(self, stamps: np.ndarray) -> np.ndarray:
        """The times of the rows that the stamps fall in. Blocks stay in the cache."""
        blocks = np.split(stamps, range(_BLOCK, len(stamps), _BLOCK))
        return np.unique(np.concatenate([pd.unique(self.at_or_after(b)) for b in blocks]))

    def latest(self, stamps: np.ndarray) -> np.ndarray:
        """The positions of the last sample before each row."""
        return np.flatnonzero(np.diff(self.at_or_after(stamps), append=np.iinfo(np.int64).max))

    def place(self, stamps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows' times, and the position of each one's sample, for at most one sample to a row.

        A scrape just before one row and the next just after the following row would leave that
        row empty. So in a series that has been off the grid, a sample lasts one and a half steps.
        """
        rows = self.at_or_after(stamps)
        is_held = np.logical_or.accumulate(rows != stamps)
        is_held &= rows + self.step - stamps < _JITTER_STEPS * self.step
        is_held[:-1] &= np.diff(rows) > self.step
        (held,) = np.nonzero(is_held)
        return np.r_[rows, rows[held] + self.step], np.r_[np.arange(len(rows)), held]


def _own_step(series: list[Samples]) -> int | None:
    """The median gap of the median series, as the round figure that jitter has blurred."""
    gaps = [np.diff(samples.stamps[:10_000]) for samples in series if len(samples.stamps) > 1]
    if not gaps:
        return None
    medians = [np.partition(each, (len(each) - 1) // 2)[(len(each) - 1) // 2] for each in gaps]
    typical = np.argsort(medians)[(len(medians) - 1) // 2]
    step = int(medians[typical])
    if len(gaps[typical]) > 3 and np.mean(gaps[typical] % step == 0) > 0.9:
        return step
    usual = int(_USUAL_STEPS[np.abs(np.log(_USUAL_STEPS / step)).argmin()])
    if abs(usual - step) <= 0.15 * usual:
        return usual
    return int(pd.Timedelta(step, "us").round("s" if step > SECOND else "ms").value // 1000) or step

"""One grid of times for all series. A row holds only what was known at its time."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from skstgcl.io._blocks import BLOCK, in_blocks
from skstgcl.io._options import Options
from skstgcl.io._samples import Samples
from skstgcl.io._times import SECOND, distinct

_USUAL_STEPS = SECOND * np.outer([1, 60], [1, 2, 5, 10, 15, 20, 30, 60]).ravel()
_JITTER_STEPS = 1.5
_MOST_STAMPS = 10_000


class Placement(NamedTuple):
    kept: np.ndarray  # the positions of the samples that have a row
    rows: np.ndarray  # the times of those rows
    held: np.ndarray  # which of them also fill the next row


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
        if len(stamps) > BLOCK:  # a sample that does not depend on the order of the rows
            earliest = (samples.stamps[: BLOCK // len(series) + 1] for samples in series)
            stamps = np.concatenate([[stamps.min()], *earliest])
        phases, counts = np.unique(pd.unique(stamps) % step, return_counts=True)
        return cls(step, int(phases[counts.argmax()]) if counts.max() > 0.75 * counts.sum() else 0)

    def at_or_after(self, stamps: np.ndarray) -> np.ndarray:
        return self.phase - (self.phase - stamps) // self.step * self.step

    def rows(self, stamps: np.ndarray) -> np.ndarray:
        """The times of the rows that the stamps fall in."""
        blocks = in_blocks(lambda block: distinct(self.at_or_after(stamps[block])), len(stamps))
        return distinct(np.concatenate(blocks))

    def place(self, stamps: np.ndarray) -> Placement:
        """A row takes the last sample before it.

        A scrape just before one row and the next just after the following row would leave that
        row empty. So in a series that has been off the grid, a sample lasts one and a half steps.
        """
        rows = self.at_or_after(stamps)
        (kept,) = np.nonzero(np.append(rows[1:] != rows[:-1], True))
        if len(kept) < len(rows):
            rows, stamps = rows[kept], stamps[kept]
        (before_gap,) = np.nonzero(np.append(np.diff(rows) > self.step, True))
        is_off = rows != stamps
        has_been_off = before_gap >= (is_off.argmax() if is_off.any() else len(rows))
        age = rows[before_gap] + self.step - stamps[before_gap]
        return Placement(kept, rows, before_gap[has_been_off & (age < _JITTER_STEPS * self.step)])


def _own_step(series: list[Samples]) -> int | None:
    """The median gap of the median series, as the round figure that jitter has blurred."""
    stamps = [samples.stamps for samples in series if len(samples.stamps) > 1]
    if not stamps:
        return None
    shared = {id(each): each for each in stamps}
    median_of = {key: _lower_median(np.diff(each[:_MOST_STAMPS])) for key, each in shared.items()}
    medians = [median_of[id(each)] for each in stamps]
    step = _lower_median(np.array(medians))
    gaps = np.diff(stamps[medians.index(step)][:_MOST_STAMPS])
    if len(gaps) > 3 and np.mean(gaps % step == 0) > 0.9:
        return step
    usual = int(_USUAL_STEPS[np.abs(np.log(_USUAL_STEPS / step)).argmin()])
    if abs(usual - step) <= 0.15 * usual:
        return usual
    return int(pd.Timedelta(step, "us").round("s" if step > SECOND else "ms").value // 1000) or step


def _lower_median(numbers: np.ndarray) -> int:
    middle = (len(numbers) - 1) // 2
    return int(np.partition(numbers, middle)[middle])

"""One grid of times for all series. A row holds only what was known at its time."""

import warnings
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from skstgcl._validation.table import list_some
from skstgcl.io._limits import check_cells
from skstgcl.io._options import Options
from skstgcl.io._samples import Samples
from skstgcl.io._times import SECOND, distinct

_LEAST_KNOWN_SHARE = 0.95  # of a counter's replicas; a large service always has one coming or going
_USUAL_STEPS = SECOND * np.outer([1, 60], [1, 2, 5, 10, 15, 20, 30, 60]).ravel()


class Grid(NamedTuple):
    step: int
    phase: int

    def at_or_after(self, stamps: np.ndarray) -> np.ndarray:
        return self.phase - (self.phase - stamps) // self.step * self.step

    def last_of_rows(self, stamps: np.ndarray) -> np.ndarray:
        rows = self.at_or_after(stamps)
        return rows != np.concatenate([rows[1:], rows[-1:] + 1])

    def lifetimes(self, stamps: np.ndarray) -> np.ndarray:
        """In intervals. Once a series is off the grid, jitter must not leave a row empty."""
        return np.where(np.logical_or.accumulate(self.at_or_after(stamps) != stamps), 1.5, 1)


def find_grid(series: list[Samples], stamps: np.ndarray, options: Options) -> Grid:
    own = _own_step(series)
    step = round(options.step * SECOND) if options.step else own or 1
    if own and own >= 2 * step and max(len(samples.stamps) for samples in series) > 3:
        fix = "a longer `step`" if "step" in options.given else "data at the training step"
        raise ValueError(
            f"The series have a sample every {own / SECOND:g} s, too few for a row every "
            f"{step / SECOND:g} s. Pass {fix}."
        )
    phase = _lower_median(phases := stamps % step)
    phase = phase if np.mean(phases == phase) > 0.75 else 0
    return Grid(step, options.earlier.get("phase", phase) % step)


def _own_step(series: list[Samples]) -> int | None:
    """The median gap of the median series, as the round figure that jitter has blurred."""
    stamps = [samples.stamps for samples in series if len(samples.stamps) > 1]
    if not stamps:
        return None
    medians = [_lower_median(np.diff(each)) for each in stamps]
    step = _lower_median(np.array(medians))
    gaps = np.diff(stamps[medians.index(step)])
    if len(gaps) > 3 and np.mean(gaps % step == 0) > 0.9:
        return step
    usual = int(_USUAL_STEPS[np.abs(np.log(_USUAL_STEPS / step)).argmin()])
    if abs(usual - step) <= 0.15 * usual:
        return usual
    return int(pd.Timedelta(step, "us").round("s" if step > SECOND else "ms").value // 1000) or step


def _lower_median(numbers: np.ndarray) -> int:
    return int(np.sort(numbers)[(len(numbers) - 1) // 2])


def fill(
    series: list[Samples], grid: Grid, stamps: np.ndarray, n_samples: int, options: Options
) -> pd.DataFrame:
    replicas, thinned = defaultdict(list), set()
    for samples in series:
        is_kept = grid.last_of_rows(samples.stamps)
        replicas[samples.name[:2]].append(samples if is_kept.all() else samples.take(is_kept))
        if np.count_nonzero(is_kept) < 0.6 * len(is_kept) - 2:
            thinned.add(samples.name.quantity)
    if thinned and options.step is None:
        loss = f"only the last sample of each step is kept for {list_some(sorted(thinned))}"
        warnings.warn(f"With rows of {grid.step / SECOND:g} s, {loss}. Pass `step`.", stacklevel=3)
    own_rows = distinct(grid.at_or_after(stamps))
    check_cells(len(own_rows), len(replicas), n_samples)
    rows = distinct(np.append(own_rows, own_rows[:-1] + grid.step))  # a sample may last into a gap
    values, is_used = np.empty((len(replicas), len(rows))), np.isin(rows, own_rows)
    for column, group in zip(values, replicas.values(), strict=True):
        column[:] = _merged(group, rows, grid, options.merge)
        is_used |= ~np.isnan(column)
    columns = pd.MultiIndex.from_tuples(list(replicas), names=["service", "metric"])
    return pd.DataFrame(values.T, rows, columns, copy=False)[is_used]


def _merged(replicas: list[Samples], rows: np.ndarray, grid: Grid, merge: str | None) -> np.ndarray:
    if len(replicas) == 1 and np.array_equal(replicas[0].stamps, rows):
        return replicas[0].values
    merge = merge or ("sum" if replicas[0].is_rate else "mean")
    combine, start = (np.maximum, -np.inf) if merge == "max" else (np.add, 0.0)
    merged, (n_known, n_due) = np.full(len(rows), start), np.zeros((2, len(rows)))
    for stamps, values in ((each.stamps, each.values) for each in replicas if len(each.stamps)):
        span = _reach(stamps, rows, grid)
        latest = stamps.searchsorted(rows[span], side="right") - 1
        age = (rows[span] - stamps[latest]) / grid.step
        is_known = (age < grid.lifetimes(stamps)[latest]) & ~np.isnan(values[latest])
        merged[span] = combine(merged[span], np.where(is_known, values[latest], start))
        n_known[span] += is_known
        n_due[span] += age < 2
    # A replica that has just come or gone did work that no rate shows, so a sum would be too low.
    n_needed = _LEAST_KNOWN_SHARE * n_due if replicas[0].is_rate and merge == "sum" else 0
    merged[n_known < np.maximum(n_needed, 1)] = np.nan
    return merged / n_known if merge == "mean" else merged


def _reach(stamps: np.ndarray, rows: np.ndarray, grid: Grid) -> slice | np.ndarray:
    """The rows in which a replica may count. A sparse one must not cost as much as a full one."""
    first, end = rows.searchsorted([stamps[0], stamps[-1] + 2 * grid.step])
    if end - first <= 4 * len(stamps):
        return slice(first, end)
    own = rows.searchsorted(stamps)
    return distinct(np.append(own, np.minimum(own + 1, end - 1)))

"""Series onto the grid's rows, with counters as rates and replicas merged."""

import warnings
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from skstgcl._panel.table import list_some
from skstgcl.io._counters import rates
from skstgcl.io._grid import Grid, Placement
from skstgcl.io._options import Options
from skstgcl.io._samples import Samples
from skstgcl.io._times import SECOND, distinct

MAX_CELLS = 500_000_000


def fill(
    series: list[Samples], grid: Grid, stamps: np.ndarray, counters: set[str], options: Options
) -> pd.DataFrame:
    replicas = defaultdict(list)
    for samples in series:
        replicas[samples.name[:2]].append(samples)
    own_rows = grid.rows(stamps)
    rows = distinct(np.append(own_rows, own_rows[:-1] + grid.step))
    if len(own_rows) * len(replicas) > MAX_CELLS:
        raise ValueError(
            f"{len(own_rows):,} rows of {len(replicas):,} series pass the limit of {MAX_CELLS:,} "
            "cells. Check `service` and `metric`, or pass a longer `step`."
        )
    values = np.full((len(replicas), len(rows)), np.nan)
    thinned, placed = set(), None
    for column, group in zip(values, replicas.values(), strict=True):
        quantity = group[0].name.quantity
        is_counter = quantity in counters
        merge = options.merge or ("sum" if is_counter else "mean")
        n_reports = np.zeros(len(rows))
        for samples in (samples for samples in group if len(samples.stamps)):
            if samples.stamps is not placed:  # series that are scraped together share them
                placed, placement = samples.stamps, grid.place(samples.stamps)
            if len(placement.kept) < 0.6 * len(samples.stamps) - 2 and not is_counter:
                thinned.add(quantity)
            for where, new in _cells(samples, placement, is_counter, rows, grid.step):
                if len(group) > 1:
                    old = column[where]
                    new = np.fmax(old, new) if merge == "max" else np.nan_to_num(old) + new
                    n_reports[where] += 1
                column[where] = new
        if merge == "mean" and len(group) > 1:
            column /= np.maximum(n_reports, 1)
    if thinned and options.step is None:
        warnings.warn(
            f"Rows are {grid.step / SECOND:g} s apart, so only the last sample of each step is "
            f"kept for {list_some(sorted(thinned))}. Pass `step` to choose.",
            stacklevel=3,
        )
    is_used = np.zeros(len(rows), bool)
    is_used[_positions(rows, own_rows, grid.step)] = True
    is_used[~is_used] = ~np.isnan(values[:, ~is_used]).all(axis=0)
    columns = pd.MultiIndex.from_tuples(list(replicas), names=["service", "metric"])
    values = values if is_used.all() else values[:, is_used]
    return pd.DataFrame(values.T, rows[is_used], columns, copy=False)


def _cells(
    samples: Samples, placement: Placement, is_counter: bool, rows: np.ndarray, step: int
) -> Iterator[tuple[slice | np.ndarray, np.ndarray]]:
    """Positions among the rows and their values: the samples' own, then those that are held."""
    kept, times, held = placement
    if is_counter:  # whose first sample has no rate
        levels, times, held = rates(samples, kept), times[1:], held[held > 0] - 1
    else:
        levels = samples.values[kept]
    if len(times):
        yield _positions(rows, times, step), levels
    if len(held := held[times[held] < rows[-1]]):
        yield _positions(rows, times[held] + step, step), levels[held]


def _positions(rows: np.ndarray, times: np.ndarray, step: int) -> slice | np.ndarray:
    """Only rows with a gap among them need a search."""
    first, last = rows.searchsorted(times[0]), rows.searchsorted(times[-1])
    if last - first < len(times):
        return slice(first, last + 1)
    if times[-1] - times[0] == (last - first) * step:
        return first + (times - times[0]) // step
    return rows.searchsorted(times)

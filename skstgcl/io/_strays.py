"""Times far from all others, as from a mistyped year, a zero epoch or one wrong clock."""

import numpy as np
import pandas as pd

from skstgcl._validation.table import list_some
from skstgcl.io._cells import place
from skstgcl.io._samples import Samples
from skstgcl.io._times import DAY, Times


def refuse_strays(
    series: list[Samples], stamps: np.ndarray, times: Times, index: pd.Index, bounds: tuple
) -> None:
    """The far side of a long gap must not hold only a few of the times, or of the series."""
    gaps = np.diff(stamps)
    usual = np.quantile(gaps, 0.5, method="lower") if len(gaps) else 0
    long_gaps = np.flatnonzero(gaps > max(180 * DAY, 20 * usual))
    if not len(long_gaps):
        return
    series = [samples for samples in series if len(samples.stamps)]
    firsts, lasts = (np.array([samples.stamps[end] for samples in series]) for end in (0, -1))
    # The innermost gap comes first, so that the advice leaves out all strays on its side.
    found = []
    for gap in long_gaps:
        sides = [firsts <= stamps[gap], lasts > stamps[gap]]
        n_series, n_times = [side.sum() for side in sides], [gap + 1, len(gaps) - gap]
        has_few_series = min(n_series) <= len(series) / 2
        counts = [*zip(n_series, n_times, strict=True)] if has_few_series else n_times
        is_late = bool(counts[1] < counts[0])
        has_few_times = min(n_times) <= max(1, len(stamps) // 10)
        if bounds[is_late] is None and (has_few_series or has_few_times):
            found.append((n_times[is_late], gap, is_late, sides[is_late]))
    if not found:
        return
    _, gap, is_late, is_there = max(found, key=lambda each: each[0])
    stray, near, last, option = (gap + 1, gap, -1, "end") if is_late else (gap, gap + 1, 0, "start")
    where = place(index, np.argmax(times.stamps == stamps[stray]))
    far, close, farthest = times.label(stamps[np.array([stray, near, last])])
    owners = [series[at].name.text for at in np.flatnonzero(is_there)]
    whose = f" Check the clock of {list_some(owners)}." * (0 < len(owners) < len(series))
    raise ValueError(
        f"The time {far} in {where} is {abs(far - close).days:,} days from the rest.{whose} Pass "
        f"`{option}='{close}'` to leave such times out, or `{option}='{farthest}'` to keep them."
    )

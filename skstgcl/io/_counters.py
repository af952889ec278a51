"""Counters, which only rise until their process restarts, and their rates."""

from collections import defaultdict

import numpy as np

from skstgcl._panel.table import list_some
from skstgcl.io._options import Options
from skstgcl.io._samples import Samples
from skstgcl.io._times import SECOND

_SUFFIXES = ("_total", "_count", "_sum", "_bucket")


def find_counters(series: list[Samples], options: Options, already_rates: list[str]) -> list[str]:
    """The name must say so and the data agree: ``thread_count`` is a gauge."""
    quantities = list(dict.fromkeys(samples.name.quantity for samples in series))
    if absent := sorted(set(options.given.get("counters", ())) - set(quantities)):
        raise ValueError(
            f"`counters` names {absent[0]!r}, which is not among {list_some(quantities)}."
        )
    if "counters" in options.given:
        return options.given["counters"]
    inherited = set(options.counters or ())
    moves: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(4, int))
    for samples in series:
        name = samples.name.quantity
        if name not in already_rates and (name in inherited or name.lower().endswith(_SUFFIXES)):
            steps = np.diff(samples.values)
            # A restart leaves about one step's count. Any other fall speaks for a gauge.
            dips = (steps < 0) & (samples.values[1:] > 2 * steps.max(initial=0))
            moves[name] += np.sum([steps > 0, steps == 0, steps < 0, dips], axis=1)
    if options.counters is None:
        return [name for name, counts in moves.items() if _is_counter(name, *counts)]
    for name, (n_rises, _, n_falls, _) in moves.items():
        if name in inherited and n_falls > max(5, n_rises / 2):
            raise ValueError(
                f"{name!r} was a counter in the training data, but often falls here. If it is a "
                "rate already, pass `counters` without it."
            )
    return options.counters


def rates(samples: Samples, kept: np.ndarray) -> np.ndarray:
    """The rise per second between kept samples. After a fall the count began again at 0."""
    rises = np.diff(samples.values, prepend=samples.values[:1])
    rises = np.where(rises < 0, samples.values, rises)
    between = np.add.reduceat(rises, np.r_[0, kept[:-1] + 1])[1:]
    return between / (np.diff(samples.stamps[kept]) / SECOND)


def _is_counter(name: str, n_rises: int, n_flat: int, n_falls: int, n_dips: int) -> bool:
    if n_dips > n_rises / 20 or n_falls > max(1, n_rises / 4):
        return False
    return name.lower().endswith("_total") or n_rises > max(n_flat / 10, 5)

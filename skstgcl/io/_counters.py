"""Counters, which only rise until their process restarts, and their rates."""

import re
from collections import defaultdict

import numpy as np

from skstgcl.io._grid import Grid
from skstgcl.io._options import Options, require
from skstgcl.io._samples import Samples
from skstgcl.io._times import SECOND

COUNTER_NAME = re.compile(r"_(total|count|sum|bucket)(/|$)", re.IGNORECASE)


def find_counters(series: list[Samples], options: Options, stored: dict, done: list) -> list[str]:
    """``stored`` gives each query's name on its server, and ``done`` are rates already."""
    replicas = defaultdict(list)
    for samples in series:
        replicas[samples.name.quantity].append(samples.values)
    stems = {name: name.partition("/")[0] for name in replicas}  # of names such as "hits/500"
    listed = dict.fromkeys(options.counters or [])
    counters = listed | dict.fromkeys([*(n for n in stems if stems[n] in listed), *done])
    if "counters" in options.given:
        require("counters", [*dict.fromkeys([*stems, *stems.values(), *stored])], options, str)
        return list(counters)
    settled, rated = {*options.spelled("services"), *options.spelled("metrics")}, set(done)
    for name in (name for name in replicas if name not in rated):
        suffix = COUNTER_NAME.search(stored.get(name, stored.get(stems[name], name)))
        if name in counters:
            n_rises, _, n_falls, _ = sum(map(_moves, replicas[name]), np.zeros(4))
            if n_falls > max(5, n_rises / 2):
                fix = "If it is a rate already, pass `counters` without it."
                raise ValueError(f"{name!r} was a counter in training, but often falls here. {fix}")
        elif suffix and name not in settled:  # the data must agree: thread_count is a gauge
            n_rises, n_flat, n_falls, n_dips = sum(map(_moves, replicas[name]), np.zeros(4))
            is_gauge = n_dips > n_rises / 20 or n_falls > max(1, n_rises / 4)
            if not is_gauge and (suffix[1].lower() == "total" or n_rises > max(n_flat / 10, 5)):
                counters[name] = None
    return list(counters)


def _moves(values: np.ndarray) -> np.ndarray:
    steps = np.diff(values)
    # A restart leaves about one step's count. Any other fall is a dip, which speaks for a gauge.
    dips = (steps < 0) & (values[1:] > 2 * steps.max(initial=0))
    return np.sum([steps > 0, steps == 0, steps < 0, dips], axis=1)


def rates(samples: Samples, ages: np.ndarray, grid: Grid) -> Samples:
    """The rise per second up to each sample that has a row; NaN for the first.

    A server repeats a sample until the next scrape, so time is counted between the scrapes.
    """
    rises = np.diff(samples.values, prepend=samples.values[:1])
    counts = np.cumsum(np.where(rises < 0, samples.values, rises))  # a fall is a restart at 0
    kept = samples._replace(values=counts).take(grid.last_of_rows(samples.stamps))
    age = ages[kept.rows]
    scraped = kept.stamps - age
    is_new = np.diff(scraped, prepend=-np.inf) > 0
    scrapes, latest = scraped[is_new], np.cumsum(is_new) - 1
    intervals = np.diff(scrapes, prepend=np.nan)
    per_second = np.diff(kept.values[is_new], prepend=0) / (intervals / SECOND)
    is_stale = ~is_new & (age >= (intervals * grid.lifetimes(scrapes))[latest])
    return kept._replace(values=per_second[latest], is_rate=True).take(~is_stale)

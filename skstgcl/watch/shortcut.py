"""The usual reply as a frame: one gauge for each service and query, with nothing to work out.

``to_wide`` gives the same frame, but takes most of a large system's step.
"""

from typing import Any

import numpy as np
import pandas as pd

from skstgcl.io._counters import COUNTER_NAME
from skstgcl.io._names import clean, joined
from skstgcl.io._prometheus import Found
from skstgcl.watch.spelling import are_distinct

_PLAIN_OPTIONS = {"service", "step", "timezone", "time", "value", "merge", "replica", "counters"}


def plain_table(
    found: dict[str, Found], times: pd.DatetimeIndex, service: list[str], like: dict[str, Any]
) -> pd.DataFrame | None:
    """None if there are counters, replicas or names that need reading."""
    has_counters = any(COUNTER_NAME.search(each.stored_name) for each in found.values())
    if has_counters or like["options"].get("counters") or like["options"].keys() - _PLAIN_OPTIONS:
        return None
    columns: dict[tuple[str, str], tuple[int, dict[str, str]]] = {}
    numbers, samples = [], []
    for query, (_, series) in found.items():
        for labels, own in series:
            name = joined(map(labels.get, service)), query
            number, earlier = columns.setdefault(name, (len(columns), labels))
            if labels != earlier:
                return None
            numbers.append(number)
            samples.append(own)
    names = {name for name, _ in columns}
    is_plain = all(name and "{" not in name and name == clean(name) for name in names)
    if not (names and is_plain and are_distinct(names.union(like["services"].split("\n")))):
        return None
    stamps, values, _ = np.concatenate(samples).T
    rows = pd.Index(times.as_unit("ms").asi8).get_indexer(stamps.astype(np.int64))
    if (rows < 0).any():
        return None
    table, owners = (
        np.full((len(times), len(columns)), np.nan),
        np.repeat(numbers, [*map(len, samples)]),
    )
    table[rows, owners] = np.where(np.isfinite(values), values, np.nan)
    return pd.DataFrame(
        table, times, pd.MultiIndex.from_tuples(columns, names=["service", "metric"])
    )

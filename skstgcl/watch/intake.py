"""From polled rows to those that a stream takes, with a word on each query that is down."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.streaming import Stream
from skstgcl.watch.blind_spots import Memory, covered
from skstgcl.watch.salvage import Rows
from skstgcl.watch.source import Source

FINDS_NOTHING = "It finds no series."


def runs(rows: Rows, source: Source) -> Iterator[tuple[pd.DataFrame, list[str], list[str]]]:
    """The runs of rows in which the same queries have failed, and the same others are empty."""
    if not len(values := rows.values):
        return
    names, metrics = rows.failed.columns, values.columns.get_level_values(1)
    is_there, has_failed = ~np.isnan(values.to_numpy(float)), rows.failed.to_numpy()
    has_series = np.stack([is_there[:, metrics == name].any(axis=1) for name in names], axis=1)
    is_empty = ~(has_series | has_failed | names.isin(source.config.may_be_empty))
    changes = np.diff(np.hstack([has_failed, is_empty]), axis=0).any(axis=1).nonzero()[0] + 1
    for start, stop in pairwise([0, *changes, len(values)]):
        failed, empty = list(names[has_failed[start]]), list(names[is_empty[start]])
        source.faults = dict.fromkeys(names) | dict.fromkeys(empty, FINDS_NOTHING)
        source.faults |= {name: str(rows.errors[name]) for name in failed}
        yield values[start:stop], failed, empty


def prepared(
    run: tuple[pd.DataFrame, list[str], list[str]],
    source: Source,
    memory: Memory,
    detector: AdaptiveSTGraphDetector,
    stream: Stream,
) -> pd.DataFrame:
    frame, failed, empty = run
    whole = frame
    if failed or empty:
        whole = covered(frame, failed, empty, source.config.may_be_empty, memory, detector, stream)
    memory.note(frame, failed + empty)
    return whole

"""Whether a refitted model is clearly worse than the one in use."""

import warnings
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from skstgcl import AdaptiveSTGraphDetector

_ROWS = 1000
_FAULT_ROWS, _ROWS_BETWEEN_FAULTS, _FAULT_FACTOR = 5, 25, 3.0
_MORE_FLAGGED = 0.05
_REAL_INCIDENTS = 2  # that the recent rows may well hold


class _Trial(NamedTuple):
    flagged: float  # the share of the plain rows
    n_incidents: int
    caught: float  # the share of the faults, among those in rows that it does not flag anyway

    @classmethod
    def run(
        cls,
        detector: AdaptiveSTGraphDetector,
        plain: pd.DataFrame,
        faulty: pd.DataFrame,
        starts: range,
    ) -> Self:
        anyway, with_faults = (detector.predict(frame) == -1 for frame in (plain, faulty))
        spans = [slice(start, start + _FAULT_ROWS) for start in starts]
        caught = [with_faults[span].any() for span in spans if not anyway[span].any()]
        return cls(anyway.mean(), len(detector.incidents(plain)), sum(caught) / max(len(caught), 1))


def objection(
    old: AdaptiveSTGraphDetector, new: AdaptiveSTGraphDetector, history: pd.DataFrame
) -> str | None:
    """Both score the end of the history, as it is and with the same made-up faults."""
    recent = history[-_ROWS:]
    faulty, starts = _with_faults(recent, old.nodes_.intersection(new.nodes_))
    with warnings.catch_warnings(action="ignore"):  # of series that one of them lacks
        was, now = (_Trial.run(detector, recent, faulty, starts) for detector in (old, new))
    if now.flagged > was.flagged + _MORE_FLAGGED:
        return f"it flags {now.flagged:.0%} of the recent rows, against {was.flagged:.0%}"
    # An old model that keeps paging may catch more only because the system has become noisier.
    if now.caught < was.caught / 2 and was.n_incidents <= now.n_incidents + _REAL_INCIDENTS:
        return f"it catches {now.caught:.0%} of some made-up faults, against {was.caught:.0%}"
    return None


def _with_faults(frame: pd.DataFrame, services: pd.Index) -> tuple[pd.DataFrame, range]:
    values, owners = frame.to_numpy(copy=True), frame.columns.get_level_values(0)
    starts = range(_ROWS_BETWEEN_FAULTS - _FAULT_ROWS, len(frame), _ROWS_BETWEEN_FAULTS)
    chosen = np.resize(np.random.default_rng(0).permutation(services.to_numpy()), len(starts))
    for start, service in zip(starts, chosen, strict=True):
        values[start : start + _FAULT_ROWS, owners == service] *= _FAULT_FACTOR
    return pd.DataFrame(values, frame.index, frame.columns), starts

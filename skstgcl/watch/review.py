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
_STEADY_SHARE = 0.99  # of the rows, in which a steady service reports
_FLICKER = 1e-6  # which keeps a series from reading as frozen


class _Trial(NamedTuple):
    flagged: float  # the share of the plain rows
    n_incidents: int
    caught: float  # the share of the faults, among those in rows that it does not flag anyway

    @classmethod
    def run(cls, detector: AdaptiveSTGraphDetector, recent: pd.DataFrame, steady: pd.Index) -> Self:
        plain = _without_churn(detector, recent, steady)
        faulty, starts = _with_faults(plain, steady)
        anyway, with_faults = (detector.predict(frame) == -1 for frame in (plain, faulty))
        spans = [slice(start, start + _FAULT_ROWS) for start in starts]
        caught = [with_faults[span].any() for span in spans if not anyway[span].any()]
        return cls(anyway.mean(), len(detector.incidents(plain)), sum(caught) / max(len(caught), 1))


def objection(
    old: AdaptiveSTGraphDetector, new: AdaptiveSTGraphDetector, history: pd.DataFrame
) -> str | None:
    """Both score the end of the history, as it is and with the same made-up faults.

    Only the services that both know, and that neither came nor went, can speak against a model.
    """
    recent = history[-_ROWS:]
    presence = recent.notna().T.groupby(level=0).any().mean(axis=1)
    steady = old.nodes_.intersection(new.nodes_).intersection(
        presence.index[presence >= _STEADY_SHARE]
    )
    if steady.empty:
        return None
    with warnings.catch_warnings(action="ignore"):  # of series that one of them lacks
        was, now = (_Trial.run(detector, recent, steady) for detector in (old, new))
    if now.flagged > was.flagged + _MORE_FLAGGED:
        return f"it flags {now.flagged:.0%} of the recent rows, against {was.flagged:.0%}"
    # An old model that keeps paging may catch more only because the system has become noisier.
    if now.caught < was.caught / 2 and was.n_incidents <= now.n_incidents + _REAL_INCIDENTS:
        return f"it catches {now.caught:.0%} of some made-up faults, against {was.caught:.0%}"
    return None


def _without_churn(
    detector: AdaptiveSTGraphDetector, recent: pd.DataFrame, steady: pd.Index
) -> pd.DataFrame:
    """The model's other services do just what it expects."""
    recent = recent.loc[:, recent.columns.isin(steady, level=0)]
    if detector.nodes_.difference(steady).empty:
        return recent
    _, expected = detector.observed_and_expected(recent)
    others = expected.loc[:, ~expected.columns.isin(steady, level=0)]
    flicker = 1 + _FLICKER * np.sin(np.arange(len(recent)))
    return pd.concat([recent, others.mul(flicker, axis=0)], axis=1)


def _with_faults(frame: pd.DataFrame, services: pd.Index) -> tuple[pd.DataFrame, range]:
    values, owners = frame.to_numpy(copy=True), frame.columns.get_level_values(0)
    starts = range(_ROWS_BETWEEN_FAULTS - _FAULT_ROWS, len(frame), _ROWS_BETWEEN_FAULTS)
    chosen = np.resize(np.random.default_rng(0).permutation(services.to_numpy()), len(starts))
    for start, service in zip(starts, chosen, strict=True):
        values[start : start + _FAULT_ROWS, owners == service] *= _FAULT_FACTOR
    return pd.DataFrame(values, frame.index, frame.columns), starts

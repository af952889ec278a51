"""Telling the cause from its victims, by passing blame along calls and learned edges."""

import numpy as np

from skstgcl._blame.tally import NEVER

_POWER = 1.5
_ENOUGH_TO_EXPLAIN = 0.7
_LEARNED_EDGE_TRUST = 0.1
_VICTIM_DISCOUNT = 0.3
_MOST_HOPS = 6
_ONLY_CALLER_SHARE = 0.3


def own_evidence(strength: np.ndarray, metric_kind: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each series' and each node's evidence before any graph is consulted.

    A symptom that many services share, such as latency, says less about which of them began it.
    """
    total = np.bincount(metric_kind.ravel(), strength.ravel())[metric_kind]
    series = strength * np.sqrt(strength / np.maximum(total, 1e-12))
    # The discount raised a lone symptom to the power 1.5, which the root undoes too.
    return series, (series**_POWER).sum(axis=0) ** (1 / (1.5 * _POWER))


def trace_causes(
    evidence: np.ndarray,
    onset: np.ndarray,
    fell_silent: np.ndarray,
    calls: np.ndarray,
    neighbours: np.ndarray,
) -> np.ndarray:
    """Each node's blame. All but ``calls``, which holds (caller, callee) rows, are by node."""
    n_nodes = len(evidence)
    caller, callee = calls.T
    # A callee that has stopped reporting is as suspect as its worst caller.
    evidence = evidence.copy()
    np.maximum.at(evidence, callee, evidence[caller] * fell_silent[callee])

    # A learned edge has no direction of its own, so it points to the node that deviated first.
    later, place = np.nonzero((onset[neighbours] != NEVER) & (onset[neighbours] < onset[:, None]))
    victim = np.concatenate([caller, later])
    suspect = np.concatenate([callee, neighbours[later, place]])
    trust = np.concatenate([np.ones(len(calls)), np.full(len(later), _LEARNED_EDGE_TRUST)])

    needed = _ENOUGH_TO_EXPLAIN * evidence[victim] + 1e-12
    explains = trust * np.minimum(evidence[suspect] / needed, 1) ** 4
    explained = np.zeros(n_nodes)
    np.maximum.at(explained, victim, explains)
    claim = explains * evidence[suspect]
    share = explained[victim] * claim / (np.bincount(victim, claim, n_nodes)[victim] + 1e-12)
    blame = evidence
    for _ in range(_MOST_HOPS):
        blame = evidence + np.bincount(suspect, share * blame[victim], n_nodes)
    blame = blame * (1 - _VICTIM_DISCOUNT * explained)

    # A fault may show only in the callers: suspect a callee if all of them suffer unexplained.
    n_callers = np.bincount(callee, minlength=n_nodes)
    least = np.where(n_callers > 0, np.inf, 0.0)
    np.minimum.at(least, callee, (evidence * (1 - explained))[caller])
    return blame + least * np.where(n_callers > 1, n_callers, _ONLY_CALLER_SHARE)

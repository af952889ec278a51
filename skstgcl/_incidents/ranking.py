"""The one ranking of root causes.

Latency and errors reach a service's callers, weaker at each hop. So among the services that show
a symptom the one that shows most is suspect, and a caller's is charged to callees that explain it.
"""

import numpy as np

from skstgcl import _constants as constants
from skstgcl._incidents.totals import Totals
from skstgcl._scoring.chain import SILENT
from skstgcl._scoring.evidence import surprise
from skstgcl._scoring.model import Model
from skstgcl._validation.kinds import ERRORS, TRAFFIC

_TINY = 1e-30
_MOST_HOPS = 8
P = dict(p=1, k=2, disc=0.8, only=1, tr=1, damp=0, mp=1, w=1, dup=0, g=0)


def rank(model: Model, totals: Totals, is_foreign: np.ndarray | bool = False) -> np.ndarray:
    """Each (channel, node)'s blame. ``is_foreign`` marks those that another incident owns."""
    mean = totals.surprise / totals.n_rows * np.logical_not(is_foreign)
    # What was already off before the span says less about it.
    blame = mean - P["disc"] * np.minimum(totals.before, mean)
    system, (observed, expected, deviation) = model.system, totals.means
    kinds, symptom = system.channel_kinds, system.symptoms
    novelty = blame / np.maximum(mean, _TINY)
    extra = surprise(np.sqrt(totals.squares / totals.count.clip(1))) * np.logical_not(
        np.broadcast_to(is_foreign, mean.shape)[:SILENT]
    )
    if P["g"]:
        extra *= np.minimum(
            np.abs(deviation)
            / np.pad(model.baseline.transform.least_change, [(0, 1), (0, 0)], constant_values=1),
            1,
        )
    blame[:SILENT] += P["w"] * extra * np.where(mean > 0, novelty, 1)[:SILENT]
    is_off = (symptom >= 0) & (blame[:SILENT] > 0)
    weight = np.minimum(blame[:SILENT] / constants.HOLD, 1) * is_off

    # A caller's count of errors can exceed its callee's, but its share of failing requests cannot.
    traffic = np.nan_to_num(traffic_of(kinds, observed), nan=1.0)
    change = np.abs(observed - expected) * weight / np.where(kinds == ERRORS, traffic, 1)
    relative = np.where(kinds == ERRORS, change, np.abs(deviation) * weight)
    largest = np.full(symptom.max() + 2, _TINY)
    np.maximum.at(largest, symptom, relative)
    share = np.where(symptom >= 0, relative / largest[symptom], 1)

    blame[:SILENT] /= (kinds[:, None] == kinds).sum(axis=1) ** P["dup"]
    symptoms = blame[:SILENT] * is_off
    worst_symptoms = symptoms.sum(axis=0).max()
    blame[:SILENT] *= share ** P["p"] * np.where(kinds == TRAFFIC, P["tr"], 1)
    if len(system.numbered_calls):
        blame[:SILENT] += _along_calls(
            blame[:SILENT] * is_off, change, symptom, system.numbered_calls
        )
    # A service that has gone silent cannot show the trouble that it causes.
    is_down = totals.worst[SILENT] > 1
    if is_down.any():
        blame[SILENT] += (
            is_down * novelty[SILENT] * max(worst_symptoms, blame[:SILENT].sum(axis=0).max())
        )
    return blame


def traffic_of(kinds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each service's requests, or NaN. Of several traffic series, bytes outnumber requests."""
    return np.fmin.reduce(np.where((kinds == TRAFFIC) & (values > 0), values, np.nan), axis=0)


def _along_calls(
    blame: np.ndarray, change: np.ndarray, symptom: np.ndarray, calls: np.ndarray
) -> np.ndarray:
    """What each cell gains or loses when callers pass their blame on."""
    caller, callee = calls.T
    ours, theirs, call = np.nonzero(
        (symptom[:, None, caller] == symptom[:, callee]) & (blame[:, None, caller] > 0)
    )
    n_nodes = blame.shape[1]
    victim, suspect = ours * n_nodes + caller[call], theirs * n_nodes + callee[call]
    claim = P["k"] * change.flat[suspect] / (change.flat[victim] + _TINY)
    claim = claim ** P["mp"]
    claim /= np.maximum(np.bincount(victim, claim, blame.size), 1)[victim]
    passed = np.bincount(victim, claim, blame.size)
    moving, settled = blame.ravel(), np.zeros(blame.size)
    for _ in range(_MOST_HOPS):
        settled += moving * (1 - passed)
        moving = np.bincount(suspect, claim * moving[victim], blame.size)
    settled = (settled + moving).reshape(blame.shape)

    # A fault in the network shows only in the callers: suspect a callee if all of them suffer.
    n_callers = np.bincount(callee, minlength=n_nodes)
    least = np.where(n_callers > 1, np.inf, 0.0)
    np.minimum.at(least, callee, (blame * (1 - passed.reshape(blame.shape))).sum(axis=0)[caller])
    settled[np.argmax(symptom >= 0, axis=0), np.arange(n_nodes)] += P["only"] * least * n_callers
    return settled - blame

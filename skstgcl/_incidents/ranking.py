"""The one ranking of root causes.

Latency and errors reach a service's callers, weaker at each hop. So among the services that show
a symptom the one that shows most is suspect, and a caller's is charged to callees that explain it.
"""

import numpy as np

from skstgcl import _constants as constants
from skstgcl._incidents.totals import NEVER, Totals
from skstgcl._scoring.chain import SILENT
from skstgcl._scoring.evidence import surprise
from skstgcl._scoring.model import Model
from skstgcl._scoring.system import System
from skstgcl._validation.kinds import ERRORS, SUCCESS, TRAFFIC, UNKNOWN

_TINY = 1e-30
_MOST_HOPS = 8


def rank(model: Model, totals: Totals, is_foreign: np.ndarray | bool = False) -> np.ndarray:
    """Each (channel, node)'s blame. ``is_foreign`` marks those that another incident owns."""
    system, (observed, expected, deviation) = model.system, totals.means
    kinds = system.channel_kinds
    # An unknown metric that falls is more like lost load, which does not climb to the callers.
    symptom = np.where((kinds == UNKNOWN) & (deviation < 0), -1, system.symptoms)
    mean = totals.surprise / totals.n_rows
    blame = mean - constants.FAMILIAR_DISCOUNT * np.minimum(totals.before, mean)
    novelty = blame / np.maximum(mean, _TINY)
    # Of an unknown metric we cannot be sure that what excuses its deviation makes it harmless.
    excused = surprise(np.nan_to_num(worst_deviation(model, totals))) * (kinds == UNKNOWN)
    blame[:SILENT] += constants.EXCUSED_WEIGHT * excused
    blame *= np.logical_not(is_foreign)

    series = blame[:SILENT]  # a view
    weight = np.minimum(series / constants.HOLD, 1) * (symptom >= 0)
    # Errors surprise most where they are rarest, which says nothing of where they come from.
    series[kinds == ERRORS] = series[kinds == ERRORS].max() * weight[kinds == ERRORS]
    worst_symptoms = (series * (symptom >= 0)).sum(axis=0).max()
    # A caller's count of errors can exceed its callee's, but its share of failing requests cannot.
    traffic = np.nan_to_num(traffic_of(kinds, observed), nan=1.0)
    change = np.abs(observed - expected) * weight / np.where(kinds == ERRORS, traffic, 1)
    relative = np.where(kinds == ERRORS, change, np.abs(deviation) * weight)
    series *= np.where((symptom >= 0) & (kinds != UNKNOWN), _of_largest(relative, symptom), 1)
    if len(system.numbered_calls):
        series += _along_calls(series * (symptom >= 0), change, symptom, system.numbered_calls)
        series[:, _later_callers(series, totals.onset[:SILENT], system.numbered_calls)] /= 2

    # A service that has gone silent cannot show the trouble that it causes.
    is_down = (totals.worst[SILENT] > 1) & (blame[SILENT] > 0)
    if len(calls := system.numbered_calls):
        change = _change_of_load(kinds, deviation)
        series *= 1 - (kinds == TRAFFIC) * _share_from_callers(series, kinds, change, calls)
        series += _overload_passed_up(series, kinds, change, calls)
        blame[:, ~_can_have_caused_harm(system, totals, is_foreign)] *= constants.EXCUSED_WEIGHT
        is_gap = _is_gap(system, weight, totals)
        blame[SILENT:, is_gap] *= constants.EXCUSED_WEIGHT
        is_down &= ~is_gap
    blame[SILENT] += is_down * novelty[SILENT] * max(worst_symptoms, series.sum(axis=0).max())
    return blame


def _can_have_caused_harm(
    system: System, totals: Totals, is_foreign: np.ndarray | bool
) -> np.ndarray:
    """The services that suffer, and those that the calls link them to. All, if none suffers."""
    suffers = ((totals.harm >= 1) & np.logical_not(is_foreign)).any(axis=0)
    if not suffers.any() or not system.call_graph.is_known[suffers].all():
        return np.ones_like(suffers)
    graph = system.call_graph
    return suffers | graph.above(suffers) | graph.below(suffers) | ~graph.is_known


def _is_gap(system: System, weight: np.ndarray, totals: Totals) -> np.ndarray:
    """Silence is a gap in monitoring, until it lasts, if no caller that counts errors has any."""
    caller, callee = system.numbered_calls.T
    counts_errors = np.isin(system.kind_grid, [ERRORS, SUCCESS]).any(axis=0)
    fails = (weight * np.isin(system.channel_kinds, [ERRORS, SUCCESS])).max(axis=0) >= 1
    is_vouched = system.call_graph.is_known.copy()
    is_vouched[callee[fails[caller] | ~counts_errors[caller]]] = False
    return is_vouched & (totals.harm[SILENT:].max(axis=0) < 1)


def _change_of_load(kinds: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    return (deviation * (kinds == TRAFFIC)).sum(axis=0) / (kinds == TRAFFIC).sum(axis=0).clip(1)


def _share_from_callers(
    blame: np.ndarray, kinds: np.ndarray, change: np.ndarray, calls: np.ndarray
) -> np.ndarray:
    """Load flows down the calls, so a change in traffic that callers share is their doing."""
    caller, callee = calls.T
    is_source = (blame * (kinds == TRAFFIC)).sum(axis=0)[caller] > constants.HOLD
    claim = is_source * (change[caller] / np.where(change, change, np.inf)[callee]).clip(0, 1)
    return np.bincount(callee, claim, len(change)).clip(0, 1 - constants.EXCUSED_WEIGHT)


def _overload_passed_up(
    blame: np.ndarray, kinds: np.ndarray, change: np.ndarray, calls: np.ndarray
) -> np.ndarray:
    """What each cell gains or loses, since a service that gets twice its load may be a victim.

    The caller whose own load has grown as much takes the blame. Without one, half of it goes.
    """
    is_flooded, moved = change > np.log(2), blame.copy()
    source = np.arange(len(change))
    for caller, callee in calls[is_flooded[calls].all(axis=1)]:
        source[callee] = caller
    for node in np.unique(calls[is_flooded[calls[:, 1]], 1]):
        origin = node
        for _ in range(_MOST_HOPS):
            origin = source[origin]
        moved[:, node] = blame[:, node] / 2
        if origin != node:
            moved[(kinds[:, origin] == TRAFFIC).argmax(), origin] += blame[:, node].sum()
    return moved - blame


def worst_deviation(model: Model, totals: Totals) -> np.ndarray:
    """Each series' deviation at its worst row, in usual scales. New errors have no scale."""
    deviation = np.full(totals.count.shape, np.nan)
    deviation[:-1] = totals.at_worst[2, :-1] / model.noise.own
    return deviation


def traffic_of(kinds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each service's requests, or NaN. Of several traffic series, bytes outnumber requests."""
    return np.fmin.reduce(np.where((kinds == TRAFFIC) & (values > 0), values, np.nan), axis=0)


def _of_largest(change: np.ndarray, symptom: np.ndarray) -> np.ndarray:
    """Each change as a share of the largest in the same symptom."""
    largest = np.full(symptom.max() + 2, _TINY)
    np.maximum.at(largest, symptom, change)
    return change / largest[symptom]


def _later_callers(blame: np.ndarray, onset: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """Those that went wrong after a callee with about as much blame, whatever the symptoms."""
    caller, callee = calls.T
    began, total = np.take_along_axis(onset, blame.argmax(axis=0)[None], 0)[0], blame.sum(axis=0)
    is_earlier = (began[callee] != NEVER) & (began[callee] < began[caller])
    return np.unique(caller[is_earlier & (constants.MARGIN * total[callee] > total[caller])])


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
    claim = change.flat[suspect] / (change.flat[victim] + _TINY)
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
    worst = np.where(symptom >= 0, blame, -1).argmax(axis=0)
    settled[worst, np.arange(n_nodes)] += least * n_callers
    return settled - blame

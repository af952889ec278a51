"""The stages in their order: from a chunk of rows and a state, to scores and the next state.

A fit takes its history through ``measure`` and ``judge`` too, to learn the stages after each.
"""

from typing import Any, NamedTuple

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import HOST, Array, beside, namespace, to_host
from skstgcl._baseline.baseline import Deviations
from skstgcl._baseline.transform import fill_absent_errors
from skstgcl._blocks import BLOCK
from skstgcl._scoring import evidence
from skstgcl._scoring.model import Model
from skstgcl._scoring.predictor import Memory, Predicted, Predictor
from skstgcl._scoring.residuals import Residuals
from skstgcl._scoring.sizing import Sizes
from skstgcl._scoring.stages import Judging, Measuring

NEW_ERRORS, SILENT, FROZEN = -3, -2, -1
"""A service's channels are its metrics, and then these."""

ChainState = dict[str, Any]
"""Each stage's state, by its name. A missing one starts afresh."""


class Rows(NamedTuple):
    """Consecutive rows with no long gap among them."""

    raw: Array  # (time, metric, node), on the device
    new_errors: np.ndarray  # (time, node): the sum of the error columns that the fit never saw
    seconds: np.ndarray  # on the wall clock
    steps: np.ndarray  # from the row before


class Signs(NamedTuple):
    """What shows in a service besides the deviations of its series."""

    new_errors: Array  # as in ``Rows``
    stale: Array  # (time, state, node): silence and frozen values, in bars
    stale_for: Array  # and in rows


class Judged(NamedTuple):
    sizes: Sizes
    surprises: Array  # (time, channel, node)
    harm: Array  # (time, channel, node): in bars, and 0 where nothing is worth a page
    joint: Array  # (time, node): the evidence of all the service's channels together
    alone: Array  # (time, node): that of the one channel that speaks loudest for itself
    persistence: Array  # (time, node): the mean surprise of the last rows
    unrest: Array  # (time,)


class Outputs(NamedTuple):
    """All that the stages made of some rows, on the device. Each array starts with the time."""

    rows: Rows
    deviations: Deviations
    predicted: Predicted
    residuals: Residuals
    stale_for: Array
    judged: Judged
    services: Array  # (time, node): the evidence against each, as a surprise
    scores: Array  # higher is more normal


def apply(
    model: Model, rows: Rows, state: ChainState, device: str, disturbance: np.ndarray | None
) -> tuple[Outputs, ChainState]:
    """Only whole blocks leave a valid state. No value is read back from the device."""
    stages, xp, after = model.stages_on(device), namespace(rows.raw), ChainState()
    stale, stale_for, after["silence"] = stages.silence.apply(rows.raw, state.get("silence", {}))
    raw = fill_absent_errors(rows.raw, stages.is_errors, stages.can_report)
    deviations, after["baseline"] = stages.measuring.baseline.apply(
        raw, rows.seconds, rows.steps, state.get("baseline", {}), disturbance
    )
    memory = state.get("network", {})
    predicted, residuals, after["network"] = measure(
        stages.measuring, model.predictor, deviations, rows.seconds, memory, device
    )
    signs = Signs(beside(raw, rows.new_errors), stale, stale_for)
    judged, judging_state = judge(stages.judging, deviations, residuals, signs, state)

    unrest, after["unrest"] = model.unrest.apply(judged.unrest, state.get("unrest", {}))
    joint = model.tail.weight * (xp.max(judged.joint, axis=1) + unrest)
    scores = -xp.maximum(joint, xp.max(judged.alone, axis=1))
    services = xp.expm1(xp.maximum(model.tail.weight * judged.joint, judged.alone))
    results = deviations, predicted, residuals, stale_for, judged, services, scores
    return Outputs(rows, *results), after | judging_state


def measure(
    stages: Measuring,
    predictor: Predictor,
    deviations: Deviations,
    seconds: np.ndarray,
    memory: Memory,
    device: str,
) -> tuple[Predicted, Residuals, Memory]:
    seasonality = stages.baseline.seasonality
    expected = deviations.seasonal[::BLOCK] + deviations.level[::BLOCK]
    busy = stages.excess.load.own(expected - seasonality.centre)
    predicted, memory = predictor.apply(deviations.recent, busy, memory, device)
    residuals = stages.excess.apply(deviations, predicted, seasonality.recurring_at(seconds))
    return predicted, residuals, memory


def judge(
    stages: Judging, deviations: Deviations, residuals: Residuals, signs: Signs, state: ChainState
) -> tuple[Judged, ChainState]:
    xp, recent, after = namespace(deviations.recent), deviations.recent, ChainState()
    calm, after["calm"] = stages.noise.calm(
        recent, stages.sudden, stages.horizon, state.get("calm", {})
    )
    sizes, after["sizing"] = stages.sizing.apply(residuals, calm, state.get("sizing", {}))
    goes_on, after["errors"] = stages.first_errors.apply(
        deviations.values, signs.new_errors, state.get("errors", {})
    )
    outbreaks = xp.astype(goes_on, xp.float32) * constants.OBVIOUS_BARS
    if n_known := len((cells := stages.first_errors.cells)[0]):
        sizes.unusual[:, *cells] = sizes.large[:, *cells] = outbreaks[:, :n_known]
        residuals.excess[:, *cells] *= goes_on[:, :n_known]
    harm, after["harm"] = stages.harm.apply(
        sizes, residuals.excess, calm, deviations, state.get("harm", {})
    )

    # These have no size for a history's noise to be measured against, and speak for themselves.
    new_errors = outbreaks[:, None, n_known:]
    stale = xp.where(stages.must_alarm, signs.stale, signs.stale.clip(0, constants.HOLD))
    unusual = xp.concat([xp.maximum(sizes.unusual, harm), new_errors, stale], axis=1)
    loudest = xp.max(xp.maximum(harm, stages.voice * sizes.unusual), axis=1)
    loudest = xp.maximum(loudest, xp.max(unusual[:, NEW_ERRORS:], axis=1))
    harm, after["budget"] = stages.harm.spare(harm, deviations.values, state.get("budget", {}))
    # Silence is a gap in monitoring until it lasts.
    harm = xp.concat([harm, new_errors, stale * (signs.stale_for >= stages.silent_rows)], axis=1)

    surprises, alone = evidence.surprise_at(unusual), xp.log1p(evidence.surprise_at(loudest))
    joint, persistence, after["services"] = evidence.joint_evidence(
        surprises, state.get("services", {})
    )
    unrest, after["steps"] = stages.noise.unrest(
        residuals.excess, recent, calm, state.get("steps", {})
    )
    return Judged(sizes, surprises, harm, joint, alone, persistence, unrest), after


def after_gap(state: ChainState, n_steps: float, horizon: int) -> ChainState:
    """Windows start afresh. What was taken as normal stays, unless the gap passes the horizon."""
    if n_steps > horizon or "baseline" not in state:
        return {}
    kept = {name: state[name] for name in ("silence", "errors") if name in state}
    return kept | {"baseline": {"level": state["baseline"].get("level", {})}}


def accept(model: Model, state: ChainState, cells: np.ndarray, lasting: np.ndarray) -> ChainState:
    """Take the (channel, node) ``cells`` as normal, with their series at these deviations."""
    state, first_errors = to_host(state), model.stages_on(HOST).judging.first_errors
    baseline, series = state.get("baseline", {}), cells[:NEW_ERRORS]
    values = np.where(series, lasting, np.nan)
    values[first_errors.cells] = np.nan
    level = model.baseline.level.accept(baseline.get("level", {}), values)
    return state | {
        "baseline": baseline | {"level": level},
        "sizing": {name: past * ~series for name, past in state.get("sizing", {}).items()},
        "errors": first_errors.accept(state.get("errors", {}), series, cells[NEW_ERRORS]),
        "silence": model.silence.accept(state.get("silence", {}), cells[SILENT:]),
    }

"""The stages in their order: from a chunk of rows and a state, to scores and the next state."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skstgcl import _constants as constants
from skstgcl._baseline.baseline import Deviations
from skstgcl._baseline.transform import fill_absent_errors
from skstgcl._scoring import evidence, first_errors
from skstgcl._scoring.model import Model
from skstgcl._scoring.predictor import Predicted
from skstgcl._scoring.threshold import PAST_ANY_THRESHOLD
from skstgcl._validation.clock import LONG_GAP_STEPS
from skstgcl._validation.kinds import RESOURCE
from skstgcl._validation.names import Name

NEW_ERRORS, SILENT, FROZEN = -3, -2, -1
"""A service's channels are its metrics, and then these."""

ChainState = dict[str, Any]
"""Each stage's state, by its name. A missing one starts afresh."""


class Rows(NamedTuple):
    """Consecutive rows with no long gap among them."""

    raw: np.ndarray  # (time, metric, node)
    new_errors: np.ndarray  # (time, node): the sum of the error columns that the fit never saw
    seconds: np.ndarray  # on the wall clock
    steps: np.ndarray  # from the row before


@dataclass(frozen=True)
class Chunk:
    """All that the stages made of some rows. Each array starts with the time."""

    model: Model
    span: slice  # of the caller's table
    new_error_names: dict[int, Name]  # by node
    rows: Rows
    deviations: Deviations
    predicted: Predicted
    stale_for: np.ndarray  # (time, state, node): rows of silence, and of frozen values
    surprises: np.ndarray  # (time, channel, node)
    services: np.ndarray  # (time, node): the evidence against each
    persistence: np.ndarray  # (time, node): the mean surprise of the last rows
    scores: np.ndarray  # higher is more normal

    @property
    def follows_gap(self) -> bool:
        return self.rows.steps[0] > LONG_GAP_STEPS

    @cached_property
    def expected(self) -> np.ndarray:
        """From each series' own history alone, since a fault's victims mislead the network."""
        return self.model.baseline.expected(self.deviations)


def apply(
    model: Model, rows: Rows, state: ChainState, device: str, disturbance: np.ndarray | None
) -> tuple[tuple[Any, ...], ChainState]:
    """Return the fields of ``Chunk`` from ``rows`` on. Only whole blocks leave a valid state."""
    baseline, system, after = model.baseline, model.system, ChainState()
    stale, stale_for, after["silence"] = model.silence.apply(rows.raw, state.get("silence", {}))
    raw = fill_absent_errors(rows.raw, system.kind_grid, system.can_report)
    deviations, after["baseline"] = baseline.apply(
        raw, rows.seconds, rows.steps, state.get("baseline", {}), disturbance
    )
    recent = deviations.recent
    predicted, after["network"] = model.predictor.apply(recent, state.get("network", {}), device)

    recurring = baseline.seasonality.recurring_at(rows.seconds)
    excess = model.harm.excess(recent, deviations.lasting, deviations.anchor, recurring)
    (sizes, own, step), after["scales"] = model.scales.apply(
        excess, recent, predicted, baseline, system.kind_grid, state.get("scales", {})
    )
    errors = np.concatenate([deviations.values[:, model.had_no_errors], rows.new_errors], axis=1)
    goes_on, after["errors"] = first_errors.outbreaks(
        errors, state.get("errors", {}), model.clock, model.horizon
    )
    n_known = errors.shape[1] - raw.shape[2]
    sizes[:, model.had_no_errors] = constants.OBVIOUS_Z * goes_on[:, :n_known]
    own[:, model.had_no_errors] *= goes_on[:, :n_known]
    new_errors = np.float32(constants.OBVIOUS_Z) * goes_on[:, None, n_known:]

    # Use that has climbed to the limit of drift is a leak, and no restart.
    leaks = deviations.level >= deviations.anchor + baseline.level.most_rise
    leaks &= system.kind_grid == RESOURCE
    largest = np.where(leaks, np.inf, model.largest_size) if leaks.any() else model.largest_size
    surprises = evidence.surprise(
        np.concatenate([np.minimum(sizes, largest), new_errors, stale], axis=1)
    )
    services, persistence, after["services"] = evidence.service_evidence(
        surprises, state.get("services", {})
    )
    unrest = evidence.unrest_of(np.minimum(own, model.largest_own), step, recent)
    unrest, after["unrest"] = model.unrest.apply(unrest, state.get("unrest", {}))
    # These have no size for a history's noise to be measured against, and must always alarm.
    is_stale = stale >= constants.OBVIOUS_Z
    is_stale[:, FROZEN] &= system.is_series.sum(axis=0) > 1  # one series may just be at rest
    is_obvious = goes_on.any(axis=1) | is_stale.any(axis=(1, 2))
    scores = -evidence.system_evidence(services, unrest)
    scores[is_obvious] = np.minimum(scores[is_obvious], -PAST_ANY_THRESHOLD)
    return (rows, deviations, predicted, stale_for, surprises, services, persistence, scores), after


def after_gap(state: ChainState, n_steps: float, horizon: int) -> ChainState:
    """Windows start afresh. What was taken as normal stays, unless the gap passes the horizon."""
    if n_steps > horizon or "baseline" not in state:
        return {}
    kept = {name: state[name] for name in ("silence", "errors") if name in state}
    return kept | {"baseline": {"level": state["baseline"].get("level", {})}}


def accept(model: Model, state: ChainState, cells: np.ndarray, lasting: np.ndarray) -> ChainState:
    """Take the (channel, node) ``cells`` as normal, with their series at these deviations."""
    baseline, series = state.get("baseline", {}), cells[:NEW_ERRORS]
    values = np.where(series & ~model.had_no_errors, lasting, np.nan)
    errors = np.concatenate([series[model.had_no_errors], cells[NEW_ERRORS]])
    level = model.baseline.level.accept(baseline.get("level", {}), values)
    return state | {
        "baseline": baseline | {"level": level},
        "errors": first_errors.accept(state.get("errors", {}), errors, model.horizon),
        "silence": model.silence.accept(state.get("silence", {}), cells[SILENT:]),
    }

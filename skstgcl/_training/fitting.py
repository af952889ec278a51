"""One fit from start to end. ``partial_fit`` is the same fit, begun from an earlier model."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from skstgcl._arrays import Array, beside, namespace, to_device
from skstgcl._baseline import statistics
from skstgcl._baseline.baseline import Baseline
from skstgcl._baseline.transform import State, fill_absent_errors
from skstgcl._scoring.devices import device_for_history
from skstgcl._scoring.model import Model
from skstgcl._scoring.silence import Silence, stale_states
from skstgcl._scoring.system import System
from skstgcl._settings import Settings
from skstgcl._training import continuation
from skstgcl._training.calibration import Calibration
from skstgcl._training.history import History
from skstgcl._training.network import fit_predictor
from skstgcl._validation.calls import require_known_node
from skstgcl._validation.clock import Clock, chunks
from skstgcl._validation.kinds import ERRORS, kinds_by_metric
from skstgcl._validation.schema import Match, Schema, padded
from skstgcl._validation.table import Table, list_some

_LEAST_ROWS = 4
_DAY = pd.Timedelta(days=1)
_HORIZON_LIMITS = (60, 1_000_000)
_ROWS_AT_ONCE = 256


# NumPy's sums depend on its number of threads, and training would amplify the difference.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def fit_model(
    table: Table, excluded: np.ndarray, settings: Settings, previous: Model | None = None
) -> tuple[Model, list[dict[str, Any]]]:
    """Return the model and a record of each epoch."""
    system = _describe(table, excluded, settings, previous)
    clock, match = system.clock, system.schema.match(table)
    horizon = int(np.clip(clock.rows_in(settings.drift_horizon), *_HORIZON_LIMITS))
    rows_per_day = max(1, clock.rows_in(_DAY))
    steps = clock.steps_since_previous(table, None)
    needs_clock = previous is not None and previous.baseline.seasonality.needs_clock
    has_clock = needs_clock or (clock.step and table.instants is not None)
    seconds = clock.wall_seconds(table) if has_clock else np.zeros(len(steps))

    device = device_for_history(settings.device, len(steps) * match.source.size)

    def read(rows: slice, nodes: slice = slice(None)) -> Array:
        raw = Match(match.source[:, nodes], [], []).gather(table.values[rows], device)
        masks = system.kind_grid[:, nodes] == ERRORS, system.can_report[nodes]
        raw = fill_absent_errors(raw, *beside(raw, masks))
        raw[beside(raw, excluded[rows])] = np.nan
        return raw

    baseline, lasting = Baseline.learn(
        lambda nodes: read(slice(None), nodes),
        system.kind_grid,
        system.unit_grid,
        clock,
        seconds if has_clock else seconds[:0],
        steps,
        horizon,
    )
    _require_rows(int(statistics.has_data(lasting, axis=(1, 2)).sum()), _LEAST_ROWS)
    stale = _stale_states(table, match, excluded, device)
    silence = Silence.learn(stale, rows_per_day, clock, horizon)
    is_kept, share = np.zeros(system.schema.shape, bool), 1.0
    if previous is not None:
        share = continuation.share_of_new_rows(previous, int((~excluded).sum()), rows_per_day)
        is_kept = continuation.kept_series(previous, baseline, system.kind_grid, share)
        baseline = continuation.merged_baseline(previous.baseline, baseline, is_kept)
        state, (placed, kept) = dict[str, State](), to_device((baseline, is_kept), device)
        for rows in chunks(steps, _ROWS_AT_ONCE) if is_kept.any() else ():
            deviations, state = placed.apply(read(rows), seconds[rows], steps[rows], state)
            lasting[rows] = namespace(lasting).where(kept, deviations.lasting, lasting[rows])
        baseline = continuation.recentred(baseline, lasting, is_kept)
        silence = continuation.merged(previous.silence, silence, is_kept.max(axis=0))
    silence.longest[:, system.may_stop | ~system.can_report] = np.inf

    history, ended = History.learn(
        baseline, system.kind_grid, lasting, steps, seconds, rows_per_day
    )
    if previous is not None:
        old_scale = padded(previous.predictor.scale, is_kept.shape, 1)
        history = replace(history, scale=np.where(is_kept, old_scale, history.scale))
        old = padded(previous.predictor.elasticity, is_kept.shape, 0)
        history = replace(history, elasticity=np.where(is_kept, old, history.elasticity))
    earlier = previous.predictor if previous else None
    predictor, epochs = fit_predictor(history, system, settings, earlier, is_kept)

    calibration = Calibration(history, system, baseline, predictor, settings.device)
    own, unexplained, noise = calibration.usual()
    if previous is not None:
        own = continuation.merged(previous.own, own, is_kept)
        unexplained = continuation.merged(previous.unexplained, unexplained, is_kept)
        noise = continuation.merged(previous.noise, noise, is_kept)
    unrest, tail = calibration.score(own, unexplained, noise)
    if previous is not None:
        unrest = continuation.blended(previous.unrest, unrest, share)
        tail = continuation.blended(previous.tail, tail, share)
    n_rows = max(history.n_with_data, previous.n_rows if previous else 0)
    model = Model(system, ended, silence, predictor, own, unexplained, noise, unrest, tail, n_rows)
    _warn_of_unobserved(model)
    return model, epochs


def _describe(
    table: Table, excluded: np.ndarray, settings: Settings, previous: Model | None
) -> System:
    if previous is None:
        _require_rows(int((~excluded).sum()), _LEAST_ROWS)
        schema, clock = Schema.learn(table, settings.n_nodes, ~excluded), Clock.learn(table.index)
    else:
        schema, clock = previous.schema.extended(table, ~excluded), previous.clock
        _require_rows(int((~excluded).sum()), continuation.least_rows(previous))
        continuation.require_same_network(previous, settings)
        clock.warn_of_other_step(table.index)
    require_known_node(settings.calls, schema.nodes)
    overrides = settings.metric_kinds
    kinds = (overrides or {}) | kinds_by_metric(schema, overrides)
    reads_names = overrides is not None
    return System(schema, clock, kinds, reads_names, settings.calls, settings.scale_to_zero)


def _stale_states(table: Table, match: Match, excluded: np.ndarray, device: str) -> Array:
    (rows,) = np.nonzero(~excluded)
    parts, previous = [], None
    for some in np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE)):
        raw = match.gather(table.values[some], device)
        parts.append(stale_states(raw, previous))
        previous = raw[-1]
    return namespace(raw).concat(parts)


def _require_rows(n_rows: int, least: int) -> None:
    if n_rows < least:
        raise ValueError(
            f"X has {n_rows} sample(s) with data to learn from, and at least {least} are needed. "
            "Pass a longer history; two days or more work best."
        )


def _warn_of_unobserved(model: Model) -> None:
    (unobserved,) = np.nonzero(np.isnan(model.baseline.transform.knee.flat[model.schema.cells]))
    if len(unobserved):
        names = [model.schema.series[number] for number in unobserved]
        warnings.warn(
            f"The series {list_some(names)} have no data to learn from, and are not scored until "
            "partial_fit sees some.",
            stacklevel=2,
        )

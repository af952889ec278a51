"""One fit from start to end. ``partial_fit`` is the same fit, begun from an earlier model."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from skstgcl._panel.baseline import Baseline
from skstgcl._panel.calls import numbered_calls, require_known_node
from skstgcl._panel.clock import Clock, pieces
from skstgcl._panel.schema import Schema
from skstgcl._panel.table import Table, list_some
from skstgcl._scoring.drift import Drift
from skstgcl._scoring.model import Model
from skstgcl._settings import Settings
from skstgcl._training.calibration import calibrate
from skstgcl._training.history import History
from skstgcl._training.network import fit_encoder
from skstgcl._training.rebasing import rebase

_LEAST_ROWS = 4
_LEAST_ROWS_TO_CONTINUE = 200
_HELD_OUT_SHARE = 0.2
_DAY = pd.Timedelta(days=1)
_HORIZON_LIMITS = (60, 1_000_000)


# NumPy's sums depend on its number of threads, and training would amplify the difference.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def fit_model(
    table: Table, excluded: np.ndarray, settings: Settings, previous: Model | None = None
) -> tuple[Model, list[dict[str, Any]]]:
    """Return the model and a record of each epoch."""
    if previous is None:
        _require_rows(int((~excluded).sum()), _LEAST_ROWS)
        schema, clock = Schema.learn(table, settings.n_nodes, ~excluded), Clock.learn(table.index)
    else:
        schema, clock = previous.schema.extended(table, ~excluded), previous.clock
        _check_continuation(previous, table, excluded, settings)
    require_known_node(settings.calls, schema.nodes)
    horizon = int(np.clip(clock.rows_in(settings.drift_horizon), *_HORIZON_LIMITS))
    match = schema.match(table)
    baseline, deviation = Baseline.learn(table, match, clock, excluded)
    if previous is not None:
        baseline = rebase(previous.baseline, baseline, deviation, table, match, clock)

    steps, seconds = clock.steps_since_previous(table, None), baseline.seconds(table, clock)
    drift = Drift(schema.shape, horizon)
    for rows in pieces(steps, 256):
        deviation[rows] = drift.remove(deviation[rows], baseline.rhythm_at(seconds[rows]))

    (with_data,) = np.nonzero(~np.isnan(np.fmax.reduce(deviation, axis=(1, 2))))
    _require_rows(len(with_data), _LEAST_ROWS)
    n_fitted = int(with_data[-max(1, round(_HELD_OUT_SHARE * len(with_data)))])
    used = slice(with_data[-1] + 1)
    history = History(deviation[used], steps[used], n_fitted, max(1, clock.rows_in(_DAY)))
    calls = numbered_calls(settings.calls, schema.nodes)
    encoder, epochs = fit_encoder(history, calls, settings, previous.encoder if previous else None)
    calibration = calibrate(encoder, history, settings, previous)
    n_rows = max(len(with_data), previous.n_rows if previous else 0)
    model = Model(schema, clock, baseline, horizon, settings.calls, encoder, *calibration, n_rows)
    _warn_of_unobserved(model)
    return model, epochs


def _require_rows(n_rows: int, least: int) -> None:
    if n_rows < least:
        raise ValueError(
            f"X has {n_rows} sample(s) with data to learn from, and at least {least} are needed. "
            "Pass a longer history; two days or more work best."
        )


def _check_continuation(
    previous: Model, table: Table, excluded: np.ndarray, settings: Settings
) -> None:
    _require_rows(int((~excluded).sum()), min(_LEAST_ROWS_TO_CONTINUE, previous.n_rows))
    if settings.architecture != previous.encoder.architecture:
        raise ValueError("encoder has changed since the fit, so call fit, not partial_fit.")
    for name in ("n_heads", "window_length"):
        if getattr(settings, name) != previous.encoder.sizes[name]:
            raise ValueError(f"{name} has changed since the fit, so call fit, not partial_fit.")
    previous.clock.warn_of_other_step(table.index)


def _warn_of_unobserved(model: Model) -> None:
    (unobserved,) = np.nonzero(np.isnan(model.baseline.centre.flat[model.schema.cells]))
    if len(unobserved):
        names = [model.schema.series[number] for number in unobserved]
        warnings.warn(
            f"The series {list_some(names)} have no data to learn from, and are not scored until "
            "partial_fit sees some.",
            stacklevel=2,
        )

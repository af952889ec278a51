"""A model of format 1 as a current one, whose network is the regression that training starts at."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from skstgcl import _saving
from skstgcl._blocks import BLOCK
from skstgcl._migration.format_1.baseline import convert_baseline
from skstgcl._migration.format_1.noise import draw_deviations
from skstgcl._migration.format_1.series import SavedSeries
from skstgcl._migration.format_1.sizes import (
    convert_noise,
    convert_peaks,
    convert_unrest,
    usual_evidence,
)
from skstgcl._migration.format_1.threshold import convert_tail
from skstgcl._scoring import regression
from skstgcl._scoring.load import usual_elasticity
from skstgcl._scoring.model import Model
from skstgcl._scoring.predictor import Predictor
from skstgcl._scoring.silence import Silence
from skstgcl._scoring.system import System
from skstgcl._training.calibration import Calibration
from skstgcl._training.history import History
from skstgcl._validation.clock import Clock
from skstgcl._validation.kinds import kinds_by_metric
from skstgcl._validation.schema import Schema
from skstgcl.nn import weights
from skstgcl.nn.network import Sizes

_HIDDEN_CHANNELS = 16
NEW_PARAMETERS = {
    "hidden_channels": _HIDDEN_CHANNELS,
    "metric_kinds": "auto",
    "scale_to_zero": None,
}
_GAP_MINUTES = 30
_LEAST_GAP_ROWS = 10


@threadpool_limits.wrap(limits=1, user_api="blas")
def convert_model(saved: dict[str, Any], rate: float) -> Model:
    """``rate`` is the one that its threshold was set for. The result is always the same."""
    system, series, rng = _system(saved), SavedSeries.read(saved), np.random.default_rng(0)
    baseline = convert_baseline(series, system, saved["horizon"])

    lasting = draw_deviations(series, baseline.transform, rng)
    steps, rows_per_day = np.ones(len(lasting)), system.clock.rows_in(pd.Timedelta(days=1))
    history, _ = History.learn(
        baseline, system.kind_grid, lasting, steps, 0 * steps, max(rows_per_day, 1)
    )
    history = replace(history, elasticity=usual_elasticity(system.kind_grid))

    predictor = _predictor(saved["encoder"], history, system, rng)
    on_noise = Calibration(history, system, baseline, predictor, "cpu")
    peaks = convert_peaks(series, baseline.transform, on_noise)
    noise, unrest = convert_noise(series, baseline.transform), convert_unrest(saved["system_gauge"])
    unrest_of_noise, tail = on_noise.score(*peaks, noise)
    tail = convert_tail(saved, rate, tail, usual_evidence(unrest, unrest_of_noise), system.clock)
    silence = _silence(series, system, saved["horizon"])
    return Model(system, baseline, silence, predictor, *peaks, noise, unrest, tail, saved["n_rows"])


def _system(saved: dict[str, Any]) -> System:
    schema = _saving.from_plain(Schema, saved["schema"])
    clock = _saving.from_plain(Clock, saved["clock"])
    return System(schema, clock, kinds_by_metric(schema, {}), True, saved["calls"], [])


def _predictor(
    encoder: dict[str, Any],
    history: History,
    system: System,
    rng: np.random.Generator,
) -> Predictor:
    signals = regression.unit_rows(history.recent, history.scale)
    is_live = np.reshape(signals.any(axis=1), history.scale.shape)
    sources = regression.choose_sources(signals, is_live, system.kind_grid, system.numbered_calls)
    sizes = Sizes(
        *system.schema.shape,
        n_neighbours=len(sources),
        hidden_channels=_HIDDEN_CHANNELS,
        n_heads=encoder["sizes"]["n_heads"],
        window_length=encoder["sizes"]["window_length"],
        block=BLOCK,
    )
    graph = regression.graph_weights(signals, sources)
    start = weights.draw(encoder["architecture"], sizes, graph, rng)
    return Predictor(
        encoder["architecture"], asdict(sizes), start, history.scale, history.elasticity
    )


def _silence(series: SavedSeries, system: System, horizon: int) -> Silence:
    """Format 1 does not say which gaps are usual, so only long ones count."""
    rows = max(system.clock.rows_in_minutes(_GAP_MINUTES), _LEAST_GAP_ROWS)
    reports = system.can_report & ~np.isnan(series.centre).all(axis=0)
    # A coarse gauge repeats its value, and so has steps that are small or spiky.
    always_moves = (series.step > series.spread / 2) & ~series.has_spikes
    longest = np.where([reports, reports & always_moves.any(axis=0)], rows, np.inf)
    return Silence(longest, np.zeros(longest.shape, int), horizon)

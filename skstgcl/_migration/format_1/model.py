"""A model of format 1 as a current one, whose network is the regression that training starts at."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from skstgcl import _constants as constants
from skstgcl import _saving
from skstgcl._baseline.transform import Transform
from skstgcl._migration.format_1.threshold import P, convert_tail
from skstgcl._migration.peaks import peaks_for
from skstgcl._scoring.unrest import Noise, Unrest
from skstgcl._blocks import BLOCK
from skstgcl._migration.format_1.baseline import convert_baseline, on_log_scale
from skstgcl._migration.format_1.noise import draw_deviations
from skstgcl._migration.format_1.series import SavedSeries
from skstgcl._scoring import regression
from skstgcl._scoring.load import usual_elasticity
from skstgcl._scoring.model import Model
from skstgcl._scoring.predictor import Predictor
from skstgcl._scoring.silence import Silence
from skstgcl._scoring.system import System
from skstgcl._training.calibration import Calibration
from skstgcl._training.history import History
from skstgcl._validation.clock import Clock
from skstgcl._validation.kinds import column, kinds_by_metric
from skstgcl._validation.schema import Schema
from skstgcl.nn import weights
from skstgcl.nn.network import Sizes

HIDDEN_CHANNELS = 16
_GAP_MINUTES = 30
_LEAST_GAP_ROWS = 10


@threadpool_limits.wrap(limits=1, user_api="blas")
def convert_model(saved: dict[str, Any], rate: float) -> Model:
    """The same saved model always gives the same result."""
    system, series, rng = _system(saved), SavedSeries.read(saved), np.random.default_rng(0)
    baseline = convert_baseline(series, system, saved["horizon"])

    lasting = draw_deviations(series, baseline.transform, rng)
    steps, rows_per_day = np.ones(len(lasting)), system.clock.rows_in(pd.Timedelta(days=1))
    history, _ = History.learn(
        baseline, system.kind_grid, lasting, steps, 0 * steps, max(rows_per_day, 1)
    )
    history = replace(history, elasticity=usual_elasticity(system.kind_grid))

    predictor = _predictor(saved["encoder"], history, system, rng)
    noise, unrest = _noise(series, baseline.transform), _unrest(saved["system_gauge"])
    # Wandering excuses a series that users feel from no page.
    own = np.where(column("is_outage", system.kind_grid), history.scale, noise.own)
    graph = P["k"] * noise.own
    peaks = peaks_for(np.maximum(own, 0) * P["k"], graph, graph, system)
    on_noise = Calibration(history, system, baseline, predictor, "cpu").score(*peaks, noise)
    tail = convert_tail(saved, rate, unrest, *on_noise, system.clock)
    silence = _silence(series, system, saved["horizon"])
    return Model(system, baseline, silence, predictor, *peaks, noise, unrest, tail, saved["n_rows"])


def _noise(series: SavedSeries, transform: Transform) -> Noise:
    """Format 1 trusts a level less as it wanders, and takes a series' spikes for ordinary."""
    own, step = (
        np.maximum(on_log_scale(size, series, transform), transform.least_scale)
        for size in (series.spread / (1 - series.wander), series.step * series.spikiness)
    )
    return Noise(own, step, np.full(own.shape, P["pw"], np.float32))


def _unrest(gauge: dict[str, Any]) -> Unrest:
    """Format 1's energy is ``DEGREES`` times the surprise."""
    level, _, _, change, *_ = gauge["usual"][:, 0]
    usual = P["us"] * float(level + constants.STEP_WEIGHT * change) / constants.DEGREES
    most = P["cap"] * float(gauge["high"][0, 0])
    return Unrest(usual, usual * float(2 * np.exp(most / constants.UNREST_WEIGHT) - 1))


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
        hidden_channels=HIDDEN_CHANNELS,
        n_heads=encoder["sizes"]["n_heads"],
        window_length=encoder["sizes"]["window_length"],
        block=BLOCK,
    )
    graph = regression.graph_weights(signals, sources)
    start = weights.draw(encoder["architecture"], sizes, graph, rng)
    return Predictor(encoder["architecture"], asdict(sizes), start, history.scale, history.elasticity)


def _silence(series: SavedSeries, system: System, horizon: int) -> Silence:
    """Format 1 does not say which gaps are usual, so only long ones count."""
    rows = max(system.clock.rows_in_minutes(_GAP_MINUTES), _LEAST_GAP_ROWS)
    reports = system.can_report & ~np.isnan(series.centre).all(axis=0)
    # A coarse gauge repeats its value, and so has steps that are small or spiky.
    always_moves = (series.step > series.spread / 2) & ~series.has_spikes
    longest = np.where([reports, reports & always_moves.any(axis=0)], rows, np.inf)
    return Silence(longest, np.zeros(longest.shape, int), horizon)

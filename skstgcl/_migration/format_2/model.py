"""A model of format 2 as a current one, whose bars stand where its scales did."""

from typing import Any

import numpy as np
import pandas as pd

from skstgcl import _constants as constants
from skstgcl import _saving
from skstgcl._baseline.baseline import Baseline
from skstgcl._migration.peaks import own_peaks, unexplained_peaks
from skstgcl._scoring.evidence import evidence_at
from skstgcl._scoring.load import usual_elasticity
from skstgcl._scoring.model import Model
from skstgcl._scoring.predictor import Predictor
from skstgcl._scoring.silence import Silence
from skstgcl._scoring.system import System
from skstgcl._scoring.threshold import SHARES, Tail, allowance
from skstgcl._scoring.unrest import Noise, Unrest
from skstgcl._validation.clock import Clock
from skstgcl._validation.kinds import UNKNOWN

_THRESHOLD_LIMITS = (1.15, 2.2)  # of format 2


def convert_model(saved: dict[str, Any]) -> Model:
    system, scales = _saving.from_plain(System, saved["system"]), saved["scales"]
    own, graph, held, step, power = (
        np.asarray(scales[name]) for name in ("own", "graph", "held", "step", "noise")
    )
    predictor, held = _predictor(saved["predictor"], system), np.minimum(graph, held)
    # Format 2 discounts every deviation that the neighbours explain, and not only known kinds'.
    weighed = own / np.where(system.kind_grid == UNKNOWN, constants.OWN_WEIGHT, 1)
    unrest = _saving.from_plain(Unrest, saved["unrest"])
    return Model(
        system,
        _baseline(saved["baseline"], own.shape),
        _saving.from_plain(Silence, saved["silence"]),
        predictor,
        own_peaks(weighed, np.maximum(predictor.scale, np.minimum(own, held)), system),
        unexplained_peaks(graph, held),
        Noise(own, step, power),
        unrest,
        _tail(saved, system.clock, unrest),
        saved["n_rows"],
    )


def convert_offset(offset: float, model: Model) -> float:
    return offset * model.tail.weight


def _baseline(saved: dict[str, Any], shape: tuple[int, ...]) -> Baseline:
    transform = saved["transform"] | {"ceiling": np.zeros(shape)}
    level = saved["level"] | {"rate": np.full(shape, saved["level"]["rate"], np.float32)}
    seasonality = saved["seasonality"] | {"jobs": np.zeros((0, *shape), np.float32)}
    parts = {"transform": transform, "seasonality": seasonality, "level": level}
    return _saving.from_plain(Baseline, parts)


def _predictor(saved: dict[str, Any], system: System) -> Predictor:
    widening = np.zeros((*system.schema.shape, 1, 1), np.float32)
    added = {
        "weights": saved["weights"] | {"widening": widening},
        "elasticity": usual_elasticity(system.kind_grid),
    }
    return _saving.from_plain(Predictor, saved | added)


def _tail(saved: dict[str, Any], clock: Clock, unrest: Unrest) -> Tail:
    """The threshold that format 2 had for one false page a week counts as one bar."""
    rows_per_day = max(clock.rows_in(pd.Timedelta(days=1)), 1)
    rows_per_week = max(clock.rows_in(pd.Timedelta(days=7)), 1)
    seen = np.interp(np.log(rows_per_week), -np.log(SHARES), saved["tail"]["twice"])
    seen = min(seen, _THRESHOLD_LIMITS[1]) * allowance(saved["n_rows"] / rows_per_day)
    weight = evidence_at(1) / float(max(seen, np.clip(unrest.most, *_THRESHOLD_LIMITS)))
    return Tail(weight * np.asarray(saved["tail"]["alone"]), weight)

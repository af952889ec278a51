"""The threshold of a converted model."""

from typing import Any

import numpy as np
import pandas as pd

from skstgcl import _constants as constants
from skstgcl._scoring.evidence import evidence_at
from skstgcl._scoring.model import Model
from skstgcl._scoring.threshold import Tail
from skstgcl._scoring.unrest import Unrest
from skstgcl._validation.clock import Clock

DEFAULT_RATE = 0.005  # of format 1
P = dict(k=1, pw=3, us=0.5, cap=9, b=3.4, n=1.15)


def convert_tail(
    saved: dict[str, Any], rate: float, unrest: Unrest, of_noise: Unrest, tail: Tail, clock: Clock
) -> Tail:
    lift = constants.UNREST_WEIGHT * np.log((min(of_noise.usual, unrest.cap) / unrest.usual + 1) / 2)
    shape = Tail(tail.quantiles / tail.weight + lift, 1)
    at_rate, weekly = (
        shape.threshold(share, clock, saved["n_rows"])
        for share in (rate, min(1 / max(clock.rows_in(pd.Timedelta(days=7)), 1), DEFAULT_RATE))
    )
    P["last"] = at_rate, weekly, lift
    stretch = max(P["b"] * saved["threshold"]["alarm"] / at_rate, P["n"])
    weight = evidence_at(1) / (stretch * weekly)
    return Tail(weight * stretch * shape.quantiles, weight)


def convert_offset(offset: float, saved: dict[str, Any], model: Model, rate: float) -> float:
    """An offset that the user or ``contamination`` set keeps its proportion to the automatic."""
    return model.threshold(rate) * offset / saved["threshold"]["alarm"]

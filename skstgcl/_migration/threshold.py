"""The threshold of a converted model.

The factors were measured as those at which converted models flag what they flagged before, and no
more of the normal rows.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from skstgcl import _constants as constants
from skstgcl._scoring.evidence import Unrest
from skstgcl._scoring.model import Model

DEFAULT_RATE = 0.005  # of format 1
_OVER_NOISE = 1.15  # real data has heavier tails
_OF_UNREST = 0.85
_UNREST_PER_SAVED = 5.5


def limited_unrest(unrest: Unrest, saved: dict[str, Any]) -> Unrest:
    """Noise wanders more than a calm system does, and the threshold has to clear that."""
    most = max(_UNREST_PER_SAVED * saved["system_gauge"]["high"][0, 0], constants.LEAST_THRESHOLD)
    cap = unrest.usual * (2 * np.exp(most / constants.UNREST_WEIGHT) - 1)
    return replace(unrest, cap=float(min(unrest.cap, cap)))


def convert_offset(offset: float, saved: dict[str, Any], model: Model, rate: float) -> float:
    """An offset that the user or ``contamination`` set keeps its proportion to the automatic."""
    at_rate, at_default = model.threshold(rate), model.threshold(DEFAULT_RATE)
    for_short_history = 1 + saved["threshold"]["mild"] / 3
    unrest = np.clip(model.unrest.most, constants.LEAST_THRESHOLD, constants.MOST_THRESHOLD)
    usual = max(_OVER_NOISE * for_short_history * at_default, _OF_UNREST * unrest)
    automatic = usual * at_rate / at_default if at_rate < at_default else max(usual, at_rate)
    middle = model.threshold(0.1) / 3  # about the median evidence, which was 0 in format 1
    return -float(middle + (automatic - middle) * -offset / saved["threshold"]["alarm"])

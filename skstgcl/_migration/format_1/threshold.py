"""The threshold of a converted model."""

from typing import Any

import pandas as pd

from skstgcl._scoring.evidence import evidence_at
from skstgcl._scoring.model import Model
from skstgcl._scoring.threshold import Tail
from skstgcl._validation.clock import Clock

DEFAULT_RATE = 0.005  # of format 1

# Measured as those at which converted models flag the share of rows that they flagged before.
_EVIDENCE_PER_SAVED = 3.55
_OVER_NOISE = 1.25  # real data has heavier tails
_USUAL_SHARE = 0.25  # of the threshold, in a row whose evidence was 0 in format 1


def convert_tail(
    saved: dict[str, Any], rate: float, of_noise: Tail, usual_unrest: float, clock: Clock
) -> Tail:
    """The tail of the noise, stretched until its threshold for ``rate`` is the saved one.

    ``usual_unrest`` is the evidence that the unrest of a usual row adds.
    """
    shape = Tail(of_noise.quantiles / of_noise.weight + usual_unrest, 1)
    once_a_week = min(1 / max(clock.rows_in(pd.Timedelta(days=7)), 1), DEFAULT_RATE)
    at_rate, weekly = (shape.threshold(r, clock, saved["n_rows"]) for r in (rate, once_a_week))
    old = saved["threshold"]
    # After a short history, format 1 raises its bar by up to this as it scores.
    alarm = old["alarm"] + max(old["mild"] - old["ordinary"], 0)
    stretch = max(_EVIDENCE_PER_SAVED * alarm / at_rate, _OVER_NOISE)
    weight = evidence_at(1) / (stretch * weekly)
    return Tail(weight * stretch * shape.quantiles, weight)


def convert_offset(offset: float, saved: dict[str, Any], model: Model, rate: float) -> float:
    """An offset that the user or ``contamination`` set stays as far from a usual score."""
    of_automatic = -offset / saved["threshold"]["alarm"]
    return -model.threshold(rate) * float(_USUAL_SHARE + (1 - _USUAL_SHARE) * of_automatic)

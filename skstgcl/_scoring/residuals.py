"""The part of a deviation that counts: the harmful direction, less what load explains."""

from typing import NamedTuple

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, may_hold, namespace
from skstgcl._baseline import statistics
from skstgcl._baseline.baseline import Deviations
from skstgcl._baseline.seasonality import Seasonality
from skstgcl._blocks import by_block, for_each_row
from skstgcl._scoring.load import Load
from skstgcl._scoring.predictor import Predicted
from skstgcl._validation.kinds import DOWN, ERRORS, SUCCESS, TRAFFIC, UNKNOWN, UP, column


class Residuals(NamedTuple):
    """Each is (time, metric, node) on the log scale: 0 or more, and 0 where missing."""

    excess: Array
    unexplained: Array  # the part of it that the neighbours do not explain either


class Excess:
    """Derived from the kinds and the graph, so none of it is saved."""

    def __init__(
        self,
        kinds: np.ndarray,
        load: Load,
        may_stop: np.ndarray,
        scale: np.ndarray,
        seasonality: Seasonality,
    ) -> None:
        """``may_stop`` marks the services that may scale to zero."""
        hurts, self.load = column("hurts", kinds), load
        self.rise_hurts = (hurts != DOWN).astype(np.float32)
        self.fall_hurts = ((hurts != UP) & ~(may_stop & (kinds != SUCCESS))).astype(np.float32)
        # Traffic that falls everywhere is an outage, and so no excuse.
        self.falls_with_load = (constants.MARGIN * (kinds != TRAFFIC)).astype(np.float32)
        self.doubt = (constants.SUDDEN * scale * (kinds != UNKNOWN)).astype(np.float32)
        self.is_errors = kinds == ERRORS
        troughs = (p.min(axis=0) for p in (seasonality.daily, seasonality.weekly) if len(p))
        self.least_load = load.own(sum(troughs, seasonality.centre)[None])

    def apply(
        self, deviations: Deviations, predicted: Predicted, recurring: list[Array | float]
    ) -> Residuals:
        """Load and neighbours can excuse a deviation, but never create one."""
        lasting, recent, anchors = deviations.lasting, deviations.recent, deviations.anchors
        xp, (peaks, dips) = namespace(recent), recurring
        rise, fall, off = recent - peaks, -dips - recent, abs(lasting)
        if may_hold(anchors != 0):
            # A series that is back at its baseline has recovered, wherever its level has got to.
            xp.minimum(off, abs(lasting - for_each_row(anchors, len(lasting))), out=off)
        off *= constants.RETURN
        if self.load.has_traffic:
            shift = self.load.shift(recent)
            rise -= constants.MARGIN * shift.clip(0, np.inf)
            fall += self.falls_with_load * shift.clip(-np.inf, 0)
            # The series' level and that of its load may have followed the same change unequally.
            shift = self.load.shift(lasting)
            left = lasting - constants.MARGIN * shift.clip(0, np.inf)
            xp.minimum(rise, constants.RETURN * xp.maximum(left, -lasting, out=left), out=rise)
            left = self.falls_with_load * shift.clip(-np.inf, 0) - lasting
            xp.minimum(fall, constants.RETURN * xp.maximum(left, lasting, out=left), out=fall)
            if may_hold(is_accepted := (anchors > 0) & self.is_errors):
                # Errors that became normal are a share of the load, but have no daily profile yet.
                load = self.load.own(deviations.seasonal + lasting) - self.least_load
                rise -= for_each_row(is_accepted, len(rise)) * load.clip(0, np.inf)[:, None]
        rise *= self.rise_hurts
        fall *= self.fall_hurts
        excess = xp.minimum(xp.maximum(rise, fall, out=rise), off, out=rise)
        # Where the network expects a wide spread, as with few requests, a change proves less.
        by_block(excess)[:] -= ((predicted.spread - 1).clip(0, np.inf) * self.doubt)[:, None]
        excess = statistics.zero_if_missing(excess).clip(0, np.inf)

        unexplained = recent - predicted.mean
        unexplained *= xp.sign(recent)
        by_block(unexplained)[:] /= predicted.spread[:, None]
        return Residuals(excess, xp.fmin(unexplained, excess, out=unexplained).clip(0, np.inf))

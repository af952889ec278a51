"""From each series' residuals to how many of its bars it has passed."""

from typing import NamedTuple

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, namespace
from skstgcl._baseline.transform import State
from skstgcl._blocks import by_block
from skstgcl._scoring import durations
from skstgcl._scoring.residuals import Residuals
from skstgcl._validation.kinds import UNKNOWN, column


class Sizes(NamedTuple):
    """(time, metric, node), in bars: over 1 for more than the series does in its usual life."""

    own: Array  # of the excess, at the duration at which that is most
    unusual: Array  # with the neighbours' say, and less for a series that has become noisy
    large: Array  # as ``own``, at the durations at which the change is large enough to page
    climb: Array  # (time, series that can run out): on the log scale, for each row


class Sizing:
    """Bars are (duration, metric, node)."""

    def __init__(
        self,
        own: np.ndarray,
        unexplained: np.ndarray,
        least_harm: np.ndarray,
        kinds: np.ndarray,
    ) -> None:
        self.per_own, self.per_unexplained, self.least_harm = 1 / own, 1 / unexplained, least_harm
        self.can_page = np.isfinite(least_harm).any(axis=(1, 2)).tolist()
        self.runs_out = column("runs_out", kinds).nonzero()
        # Where the kind is known, the series' own bars have their full say through its harm.
        self.own_weight = np.where(kinds == UNKNOWN, 1, constants.OWN_WEIGHT).astype(np.float32)

    def apply(self, residuals: Residuals, calm: Array, state: State) -> tuple[Sizes, State]:
        """Neighbours show what a series' own noise hides, and excuse only a part."""
        xp, longest = namespace(residuals.excess), 2 ** (len(self.per_own) - 1)
        brief = 2 ** (len(self.per_unexplained) - 1)
        excess = durations.with_past(residuals.excess, state.get("excess"), longest)
        rest = durations.with_past(residuals.unexplained, state.get("unexplained"), brief)
        own, large = xp.zeros_like(residuals.excess), xp.zeros_like(residuals.excess)
        for number, size in enumerate(durations.held(excess, longest)):
            ratio = size * self.per_own[number]
            xp.maximum(own, ratio, out=own)
            if self.can_page[number]:
                ratio *= size >= self.least_harm[number]
                xp.maximum(large, ratio, out=large)
        unusual = own * self.own_weight
        for size, per_bar in zip(durations.held(rest, brief), self.per_unexplained, strict=True):
            xp.maximum(unusual, size * per_bar, out=unusual)
        by_block(unusual)[:] *= calm
        climb = durations.climb(excess[:, *self.runs_out], longest)
        after = {"excess": excess[1 - longest :], "unexplained": rest[1 - brief :]}
        return Sizes(own, unusual, large, climb), after

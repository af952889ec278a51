"""Which of the large changes are harm that users feel, or soon will."""

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, namespace
from skstgcl._baseline.baseline import Baseline, Deviations
from skstgcl._baseline.statistics import moving_mean, run_lengths, zero_if_missing
from skstgcl._baseline.transform import State
from skstgcl._blocks import for_each_row
from skstgcl._scoring.sizing import Sizes
from skstgcl._scoring.system import System
from skstgcl._validation.kinds import BACKLOG, LATENCY, TRAFFIC, UNKNOWN, column


class Harm:
    """Derived from the kinds and the names, so none of it is saved."""

    def __init__(self, system: System, baseline: Baseline) -> None:
        kinds, clock = system.kind_grid, system.clock
        least_change = baseline.transform.least_change.astype(np.float32)
        self.traffic, self.backlog = (kinds == TRAFFIC).nonzero(), (kinds == BACKLOG).nonzero()
        self.unknown, self.runs_out = (
            (kinds == UNKNOWN).nonzero(),
            column("runs_out", kinds).nonzero(),
        )
        self.errors, self.requests = system.errors_and_requests
        self.latency = ((kinds == LATENCY) & (system.is_requests.sum(axis=0) == 1)).nonzero()
        self.timed_requests = system.is_requests.argmax(axis=0)[self.latency[1]], self.latency[1]
        # The smallest knee of errors is a few lone ones, which shows what one request counts for.
        knees = baseline.transform.knee[self.errors]
        few = float(min(knees[knees > 0], default=0))
        self.enough_requests, self.window = constants.KNEE_RATIO * few, clock.window_rows
        self.least_fall, self.least_use = (
            least_change[self.traffic],
            2 * least_change[self.runs_out],
        )
        self.least_climb = 1 / max(clock.rows_in_minutes(60 * constants.WARNING_HOURS), 1)
        self.span = max(
            clock.rows_in_minutes(2 * constants.LONG_MINUTES), constants.LEAST_LEVEL_ROWS
        )

    def apply(
        self, sizes: Sizes, excess: Array, calm: Array, deviations: Deviations, state: State
    ) -> tuple[Array, State]:
        """(time, metric, node), in bars, and 0 where nothing is worth a page."""
        xp, after = namespace(excess), State()
        harm = xp.asarray(sizes.large, copy=True)

        def trend(name: str, cells: tuple[Array, ...], span: int) -> tuple[Array, Array]:
            """The deviation, and how far the values themselves lie over their trailing mean."""
            recent = zero_if_missing(deviations.recent[:, *cells])
            logs = deviations.seasonal[:, *cells] + deviations.level[:, *cells] + recent
            before = moving_mean(logs, state.get(name, logs[0] - recent[0]), span)
            after[name] = before[-1]
            return recent, logs - before

        if len(self.traffic[0]):
            # On a holiday traffic stays under what was expected, but it does not drop.
            recent, rise = trend("traffic", self.traffic, self.span)
            harm[:, *self.traffic] *= (recent < 0) & (rise < -self.least_fall)
        if len(self.backlog[0]):
            # A backlog that is being worked off needs no one.
            harm[:, *self.backlog] *= trend("backlog", self.backlog, 2)[1] >= 0
        if len(self.unknown[0]):
            # We cannot tell that it hurts, so it takes more, and soon passes for the series' noise.
            trust = for_each_row(calm[:, 0][:, *self.unknown], len(harm)) ** 3
            harm[:, *self.unknown] *= trust / constants.UNKNOWN_BARS
        if len((cells := self.runs_out)[0]):
            # What is left falls by this share in each row, so it lasts for the inverse.
            is_draining = (sizes.climb > self.least_climb) & (excess[:, *cells] > self.least_use)
            harm[:, *cells] = xp.maximum(harm[:, *cells], sizes.own[:, *cells] * is_draining)
        return harm, after

    def spare(self, harm: Array, values: Array, state: State) -> tuple[Array, State]:
        """``harm``, without what too few requests, or too small a share of them, have suffered.

        The share that fails must be high now and over the last hour, as with burn rates. This alone
        depends on the units, so it decides the urgency and not the score.
        """
        if not len(self.errors[0]):
            return harm, state
        errors, requests = values[:, *self.errors], values[:, *self.requests]
        allowed = constants.LEAST_FAILING * requests
        left = zero_if_missing(allowed - errors)
        budget = moving_mean(left, state.get("budget", zero_if_missing(allowed[0])), self.span)
        harm[:, *self.errors] *= ((left <= 0) & (budget <= 0)) | (requests != requests)
        # Among few requests, one or two slow ones hold a percentile up for a rate() window.
        slow_for = run_lengths(harm[:, *self.latency] > 0, state.get("slow_for", 0))
        is_few = values[:, *self.timed_requests] < self.enough_requests
        harm[:, *self.latency] *= ~is_few | (slow_for > self.window)
        return harm, {"budget": budget[-1], "slow_for": slow_for[-1]}

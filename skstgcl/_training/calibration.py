"""Learn what is usual for a trained network's residuals, and for the score that they give."""

import numpy as np

from skstgcl import _constants as constants
from skstgcl._baseline import statistics
from skstgcl._baseline.baseline import Baseline
from skstgcl._baseline.transform import State
from skstgcl._scoring import evidence
from skstgcl._scoring.evidence import Unrest
from skstgcl._scoring.harm import Harm
from skstgcl._scoring.predictor import Memory, Predicted, Predictor
from skstgcl._scoring.scales import Scales, held_of, largest_sizes, noise_of
from skstgcl._scoring.threshold import Tail
from skstgcl._training.history import History
from skstgcl._validation.clock import LONG_GAP_STEPS, chunks
from skstgcl._validation.kinds import UNKNOWN

_MOST_ROWS = 30_000
_CALM = constants.LEAST_SCALE**2  # so that a history in which nothing moves has some unrest

_HOLDS_OPEN = constants.HOLD * np.expm1(constants.LEAST_THRESHOLD)


class Calibration:
    """The network's predictions for the latest rows of the history, and what follows from them."""

    def __init__(self, history: History, predictor: Predictor, device: str) -> None:
        self.history, self.first = history, max(0, len(history.steps) - _MOST_ROWS)
        self.recent, steps = history.recent[self.first :], history.steps[self.first :]
        self.spans = list(chunks(steps, predictor.rows_at_once(device)))
        self.mean, self.spread = np.empty_like(self.recent), np.empty(self.recent.shape, np.float16)
        memory: Memory = {}
        for rows in self.spans:
            memory = {} if steps[rows.start] > LONG_GAP_STEPS else memory
            predicted, memory = predictor.apply(self.recent[rows], memory, device)
            self.mean[rows], self.spread[rows] = predicted.mean, predicted.spread

    def scales(self, least: np.ndarray) -> Scales:
        """A series' own spikes count as ordinary. Held-out rows set a floor under the network's."""
        rows = statistics.evenly_spaced(np.arange(len(self.recent)))
        recent = self.recent[rows]
        step = recent[1:] - self.recent[rows[1:] - 1]
        triples = np.maximum(rows - np.arange(3)[:, None], 0)
        residuals = (self.recent[triples] - self.mean[triples]) / self.spread[triples]
        residual, held = (
            residuals[0],
            np.maximum(held_of(residuals), held_of(-residuals))[0].clip(0),
        )

        def size(values: np.ndarray) -> np.ndarray:
            (spikes,) = statistics.quantiles(np.abs(values), constants.SPIKE_QUANTILE)
            usual = statistics.robust_scale(values, constants.SCALE_QUANTILE)
            return np.maximum.reduce([usual, spikes / np.float32(constants.SUDDEN), least])

        held_out = statistics.robust_scale(
            residual[rows + self.first >= self.history.n_fitted], constants.SCALE_QUANTILE
        )
        own, graph = size(recent), np.maximum(size(residual), held_out)
        held = statistics.robust_scale(held, constants.SPIKE_QUANTILE)
        held = np.maximum.reduce([held, held_out, least])
        noise = statistics.mean(noise_of(recent, own)).astype(np.float32)
        return Scales(own, graph, held, size(step), np.maximum(noise, constants.HOLD))

    def score(
        self, scales: Scales, baseline: Baseline, harm: Harm, kinds: np.ndarray
    ) -> tuple[Unrest, Tail]:
        lasting, seconds = self.history.lasting[self.first :], self.history.seconds[self.first :]
        anchor = np.zeros(1, np.float32)
        largest = largest_sizes(kinds, scales, baseline.transform)
        unrest, worst = np.empty((2, len(self.recent)))
        is_known, is_off = kinds != UNKNOWN, np.empty((len(self.recent), kinds.shape[1]), bool)
        noise, persistence = State(), State()
        for rows in self.spans:
            recent = self.recent[rows]
            predicted = Predicted(self.mean[rows], self.spread[rows], None)
            recurring = baseline.seasonality.recurring_at(seconds[rows])
            excess = harm.excess(recent, lasting[rows], anchor, recurring)
            (size, own, step), noise = scales.apply(
                excess, recent, predicted, baseline, kinds, noise
            )
            surprises = evidence.surprise(np.minimum(size, largest))
            services, _, persistence = evidence.service_evidence(surprises, persistence)
            unrest[rows], worst[rows] = evidence.unrest_of(own, step, recent), services.max(axis=1)
            surprises[np.isnan(recent) & ~np.isnan(lasting[rows])] = _HOLDS_OPEN + 1  # cut out
            is_off[rows] = (surprises * is_known).sum(axis=1) > _HOLDS_OPEN

        has_data = ~np.isnan(unrest)
        usual = np.asarray(np.median(unrest[has_data]))
        lasting_unrest = evidence.moving_mean(unrest[has_data], usual, constants.UNREST_ROWS)
        reach = max(float(np.quantile(lasting_unrest, 1 - constants.TAIL_SHARE) - usual), 0)
        fitted = Unrest(float(usual) + _CALM, float(usual) + _CALM + constants.UNREST_CAP * reach)
        scores = evidence.system_evidence(worst[:, None], fitted.apply(unrest, {})[0])
        if self.history.n_with_data < constants.LEAST_CYCLES * self.history.rows_per_day:
            # Before it has come round twice, the daily cycle looks like a mild incident.
            is_off &= ((np.abs(lasting) > constants.OBVIOUS_Z * scales.own) & is_known).any(axis=1)
        return fitted, Tail.learn(scores[_without_incidents(has_data, is_off)])


def _without_incidents(has_data: np.ndarray, is_off: np.ndarray) -> np.ndarray:
    """Lasting harm in the history must not raise the threshold, unless it is the usual state."""
    is_normal = has_data & ~statistics.lasting(is_off).any(axis=1)
    return is_normal if 2 * is_normal.sum() > has_data.sum() else has_data

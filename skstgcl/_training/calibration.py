"""Take the history through the chain, and learn from each part's output what is usual."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, beside, namespace, to_host
from skstgcl._baseline import statistics
from skstgcl._baseline.baseline import Baseline, Deviations
from skstgcl._blocks import for_each_row
from skstgcl._scoring import chain, durations
from skstgcl._scoring.bars import N_BRIEF, Peaks
from skstgcl._scoring.evidence import evidence_at
from skstgcl._scoring.predictor import Memory, Predictor
from skstgcl._scoring.residuals import Residuals
from skstgcl._scoring.stages import Judging, Measuring
from skstgcl._scoring.system import System
from skstgcl._scoring.threshold import Tail
from skstgcl._scoring.unrest import Noise, Unrest, power_of
from skstgcl._training.history import History, replay
from skstgcl._training.peaks import incidents_in, learn_peaks
from skstgcl._validation.clock import LONG_GAP_STEPS

_MOST_ROWS = 30_000
_OFF = constants.HOLD * np.expm1(evidence_at(1))
_CALM = constants.LEAST_SCALE**2  # so that a history in which nothing moves has some unrest


class Calibration:
    """The residuals of the latest rows of the history. ``baseline`` stands at its start."""

    def __init__(
        self,
        history: History,
        system: System,
        baseline: Baseline,
        predictor: Predictor,
        device: str,
    ) -> None:
        self.history, self.system, self.baseline = history, system, baseline
        self.first = max(0, len(history.steps) - _MOST_ROWS)
        self.recent, self.n_at_once = history.recent[self.first :], predictor.rows_at_once(device)
        xp, stages = (
            namespace(self.recent),
            beside(self.recent, Measuring(system, baseline, predictor)),
        )
        self.residuals = Residuals(xp.empty_like(self.recent), xp.empty_like(self.recent))
        self.errors = xp.empty_like(self.recent, dtype=xp.float16)  # of the network, in its spreads
        memory: Memory = {}
        for rows, deviations in self._deviations():
            memory = {} if history.steps[self.first + rows.start] > LONG_GAP_STEPS else memory
            seconds = history.seconds[self.first :][rows]
            predicted, residuals, memory = chain.measure(
                stages, predictor, deviations, seconds, memory, device
            )
            self.residuals.excess[rows], self.residuals.unexplained[rows] = residuals
            spread = for_each_row(predicted.spread, len(predicted.mean))
            self.errors[rows] = (self.recent[rows] - predicted.mean) / spread

    def usual(self) -> tuple[Peaks, Peaks, Noise]:
        """The peaks of the excess and of its unexplained part, and the noise."""
        own, unexplained, noise = zip(
            *map(self._usual_of, statistics.some_nodes(self.recent)), strict=True
        )
        return _joined(own), _joined(unexplained), _joined(noise)

    def score(self, own: Peaks, unexplained: Peaks, noise: Noise) -> tuple[Unrest, Tail]:
        """The series' own incidents count as missing."""
        xp = namespace(self.recent)
        stages = beside(self.recent, Judging(self.system, self.baseline, own, unexplained, noise))
        parts, state = [], chain.ChainState()
        for rows, deviations in self._deviations():
            recent = self.recent[rows]
            residuals = Residuals(*(array[rows] * (recent == recent) for array in self.residuals))
            nothing = xp.zeros_like(recent[:, :1])
            signs = chain.Signs(nothing[:, 0], *[xp.concat([nothing, nothing], axis=1)] * 2)
            deviations = deviations._replace(values=np.nan * recent, recent=recent)
            judged, state = chain.judge(stages, deviations, residuals, signs, state)
            known = (judged.surprises[:, : chain.NEW_ERRORS] * stages.is_known).sum(axis=1)
            is_off = known > _OFF
            worst = (xp.max(evidence, axis=1) for evidence in (judged.joint, judged.alone))
            parts.append((judged.unrest, *worst, is_off))
        *by_row, is_off = map(xp.concat, zip(*parts, strict=True))
        level, joint, alone = to_host(by_row)
        has_data = ~np.isnan(level)
        usual = np.asarray(np.median(level[has_data]))
        lasting = statistics.moving_mean(level[has_data], usual, constants.UNREST_ROWS)
        reach = max(float(np.quantile(lasting, 1 - constants.TAIL_SHARE) - usual), 0)
        unrest = Unrest(float(usual) + _CALM, float(usual) + _CALM + constants.UNREST_CAP * reach)
        joint += unrest.apply(level, {})[0]
        # Lasting harm in the history must not raise the bar, unless it is the usual state.
        is_normal = has_data & ~to_host(
            statistics.lasting(is_off, constants.INCIDENT_ROWS).any(axis=1)
        )
        rows = is_normal if 2 * is_normal.sum() > has_data.sum() else has_data
        n_days = has_data.sum() / self.history.rows_per_day
        return unrest, Tail.learn(joint[rows], alone[rows], unrest.most, n_days, self.system.clock)

    def _deviations(self) -> Iterator[tuple[slice, Deviations]]:
        history, baseline = self.history, beside(self.recent, self.baseline)
        lasting, steps, seconds = (
            a[self.first :] for a in (history.lasting, history.steps, history.seconds)
        )
        for rows, deviations, _ in replay(baseline, lasting, steps, seconds, self.n_at_once):
            yield rows, deviations

    def _usual_of(self, nodes: slice) -> tuple[Peaks, Peaks, Noise]:
        recent, errors = self.recent[:, :, nodes], self.errors[:, :, nodes]
        xp, transform, clock = namespace(recent), self.baseline.transform, self.system.clock
        least = transform.least_scale[:, nodes]

        def size(values: Array) -> np.ndarray:
            values = xp.astype(statistics.evenly_spaced(values), xp.float32)
            return np.maximum(statistics.robust_scale(values, constants.SCALE_QUANTILE), least)

        def with_spikes(values: Array) -> np.ndarray:
            sizes = abs(statistics.evenly_spaced(values))
            (spikes,) = to_host(statistics.quantiles(sizes, constants.SPIKE_QUANTILE))
            return np.maximum(size(values), spikes / np.float32(constants.SUDDEN))

        scale = with_spikes(recent)
        power = statistics.mean(power_of(statistics.evenly_spaced(recent), beside(recent, scale)))
        power = np.maximum(to_host(power), constants.HOLD).astype(np.float32)
        noise = Noise(scale, with_spikes(recent[1:] - recent[:-1]), power)

        excess, unexplained = (array[:, :, nodes] for array in self.residuals)
        own, rows_per_day = self.history.scale[:, nodes], self.history.rows_per_day
        limit = np.maximum(constants.SUDDEN * own, transform.least_change[:, nodes])
        is_incident = incidents_in(excess, limit, clock)
        days_seen = to_host((recent == recent).sum(axis=0)) / rows_per_day
        facts = (
            self.system.kind_grid[:, nodes],
            days_seen,
            max(round(len(recent) / rows_per_day), 1),
        )
        # Held-out rows set a floor under the size of the network's errors.
        graph = np.maximum(size(errors), size(errors[max(self.history.n_fitted - self.first, 0) :]))
        return (
            learn_peaks(excess, is_incident, own, *facts, durations.durations_for(clock)[-1]),
            learn_peaks(unexplained, is_incident, graph, *facts, 2 ** (N_BRIEF - 1)),
            noise,
        )


def _joined(parts: tuple[Any, ...]) -> Any:
    names = (field.name for field in fields(parts[0]))
    return type(parts[0])(*(np.concatenate([getattr(p, n) for p in parts], -1) for n in names))

"""The first stage: raw values to their deviation from what their own history expects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, beside, contiguous, namespace, to_host
from skstgcl._baseline import statistics
from skstgcl._baseline.level import Level
from skstgcl._baseline.seasonality import DAY, Seasonality
from skstgcl._baseline.shifts import undo_shift
from skstgcl._baseline.transform import State, Transform
from skstgcl._blocks import for_each_row
from skstgcl._validation.clock import Clock


class Deviations(NamedTuple):
    """Each is (time, metric, node), on the log scale but for the first."""

    values: Array  # as observed, with counters as rates
    seasonal: Array
    level: Array
    lasting: Array  # from the seasonal value
    recent: Array  # from the seasonal value and the level
    anchors: Array  # (block, metric, node): the level that was last accepted


@dataclass(frozen=True)
class Baseline:
    transform: Transform
    seasonality: Seasonality
    level: Level

    @classmethod
    def learn(
        cls,
        read: Callable[[slice], Array],
        kinds: np.ndarray,
        units: np.ndarray,
        clock: Clock,
        seconds: np.ndarray,
        steps: np.ndarray,
        horizon: int,
    ) -> tuple[Self, Array]:
        """Return the baseline, and the history's deviations from its seasonal values.

        ``read`` gives the (time, metric, node) values of some nodes. Without timestamps,
        ``seconds`` is empty.
        """
        xp = namespace(no_values := read(slice(0)))
        lasting = xp.empty((len(steps), *kinds.shape), dtype=xp.float32, device=no_values.device)
        transforms, seasonalities, scales = [], [], []
        for nodes in statistics.some_nodes(lasting):
            raw = read(nodes)
            transform = Transform.learn(
                raw, steps, kinds[:, nodes], units[:, nodes], clock.window_rows
            )
            placed = beside(raw, transform)
            logs = placed.forward(placed.rates(raw, steps, {})[0]).reshape(len(raw), -1)
            least_change = placed.least_change.reshape(-1)
            if len(seconds):
                least_days = math.ceil(clock.minutes_in(horizon) * 60 / DAY) + 1
                undo_shift(logs, seconds, transform.least_change.ravel(), least_days)
            seasonality, residual = Seasonality.learn(logs, seconds, clock.step or 0, least_change)
            lasting[:, :, nodes] = residual.reshape(raw.shape)
            transforms.append(transform)
            seasonalities.append(_on_grid(to_host(seasonality), raw.shape[1:]))
            scales.append(statistics.robust_scale(lasting[:, :, nodes]))
        transform, rows = _joined(transforms), clock.rows_in_minutes(constants.LEVEL_MINUTES)
        level = Level.learn(np.hstack(scales), transform.least_change, kinds, rows, horizon)
        return cls(transform, without_flat_profiles(_joined(seasonalities)), level), lasting

    def apply(
        self,
        raw: Array,
        seconds: np.ndarray,
        steps: np.ndarray,
        state: dict[str, State],
        disturbance: np.ndarray | None = None,
    ) -> tuple[Deviations, dict[str, State]]:
        values, counters = self.transform.rates(raw, steps, state.get("counters", {}))
        seasonal = self.seasonality.at(seconds)
        lasting = contiguous(self.transform.forward(values))  # most frames hold whole columns
        lasting -= seasonal
        if disturbance is not None:
            lasting += beside(lasting, disturbance)
        deviations, level = self.follow(values, seasonal, lasting, state.get("level", {}))
        return deviations, {"counters": counters, "level": level}

    def follow(
        self, values: Array, seasonal: Array, lasting: Array, state: State
    ) -> tuple[Deviations, State]:
        levels, anchors, state = self.level.apply(lasting, state)
        level = for_each_row(levels, len(lasting))
        return Deviations(values, seasonal, level, lasting, lasting - level, anchors), state

    @cached_property
    def under_knee(self) -> np.ndarray:
        """1 for a series that is usually 0, and near 0 for one that stays far above its knee."""
        return np.exp(-abs(self.seasonality.centre))

    def expected(self, deviations: Deviations, predicted: np.ndarray | float = 0.0) -> np.ndarray:
        """In the series' own units."""
        return self.transform.inverse(deviations.seasonal + deviations.level + predicted)


def without_flat_profiles(seasonality: Seasonality) -> Seasonality:
    profiles = {
        name: getattr(seasonality, name) for name in ("daily", "weekly", "peaks", "dips", "jobs")
    }
    return replace(seasonality, **{name: p[: len(p) * p.any()] for name, p in profiles.items()})


def _on_grid(seasonality: Seasonality, shape: tuple[int, ...]) -> Seasonality:
    arrays = (getattr(seasonality, field.name) for field in fields(seasonality))
    return Seasonality(*(a.reshape(*a.shape[:-1], *shape).astype(np.float32) for a in arrays))


def _joined[Part: (Transform, Seasonality)](parts: Sequence[Part]) -> Part:
    names = [field.name for field in fields(parts[0])]
    joined: dict[str, Any] = {n: np.concatenate([getattr(p, n) for p in parts], -1) for n in names}
    return type(parts[0])(**joined)

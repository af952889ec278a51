"""The first stage: raw values to their deviation from what their own history expects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from skstgcl import _constants as constants
from skstgcl._baseline import statistics
from skstgcl._baseline.level import Level
from skstgcl._baseline.seasonality import Seasonality
from skstgcl._baseline.transform import State, Transform
from skstgcl._validation.clock import Clock

_CELLS_AT_ONCE = 1_000_000

Part = TypeVar("Part", Transform, Seasonality)


class Deviations(NamedTuple):
    """Each is (time, metric, node), on the log scale but for the first."""

    values: np.ndarray  # as observed, with counters as rates
    seasonal: np.ndarray
    level: np.ndarray
    anchor: np.ndarray
    lasting: np.ndarray  # from the seasonal value
    recent: np.ndarray  # from the seasonal value and the level


@dataclass(frozen=True)
class Baseline:
    transform: Transform
    seasonality: Seasonality
    level: Level

    @classmethod
    def learn(
        cls,
        read: Callable[[slice], np.ndarray],
        kinds: np.ndarray,
        clock: Clock,
        seconds: np.ndarray,
        steps: np.ndarray,
        horizon: int,
    ) -> tuple[Self, np.ndarray]:
        """Return the baseline, and the history's deviations from its seasonal values.

        ``read`` gives the (time, metric, node) values of some nodes. Without timestamps,
        ``seconds`` is empty.
        """
        n_metrics, n_nodes = kinds.shape
        lasting = np.empty((len(steps), n_metrics, n_nodes), np.float32)
        transforms, seasonalities, scales = [], [], []
        n_at_once = max(1, _CELLS_AT_ONCE // (len(steps) * n_metrics))
        for nodes in (slice(first, first + n_at_once) for first in range(0, n_nodes, n_at_once)):
            raw = read(nodes)
            transform = Transform.learn(raw, steps, kinds[:, nodes], clock.window_rows)
            logs = transform.forward(transform.rates(raw, steps, {})[0]).reshape(len(raw), -1)
            least_change = transform.least_change.ravel()
            seasonality, residual = Seasonality.learn(logs, seconds, clock.step or 0, least_change)
            lasting[:, :, nodes] = residual.reshape(raw.shape)
            transforms.append(transform)
            seasonalities.append(_on_grid(seasonality, raw.shape[1:]))
            scales.append(statistics.robust_scale(lasting[:, :, nodes]))
        transform, rows = _joined(transforms), clock.rows_in_minutes(constants.LEVEL_MINUTES)
        level = Level.learn(np.hstack(scales), transform.least_change, kinds, rows, horizon)
        return cls(transform, without_flat_profiles(_joined(seasonalities)), level), lasting

    def apply(
        self,
        raw: np.ndarray,
        seconds: np.ndarray,
        steps: np.ndarray,
        state: dict[str, State],
        disturbance: np.ndarray | None = None,
    ) -> tuple[Deviations, dict[str, State]]:
        values, counters = self.transform.rates(raw, steps, state.get("counters", {}))
        seasonal = self.seasonality.at(seconds)
        lasting = self.transform.forward(values) - seasonal
        if disturbance is not None:
            lasting += disturbance
        level, anchor, levels = self.level.apply(lasting, state.get("level", {}))
        deviations = Deviations(values, seasonal, level, anchor, lasting, lasting - level)
        return deviations, {"counters": counters, "level": levels}

    def expected(self, deviations: Deviations, predicted: np.ndarray | float = 0.0) -> np.ndarray:
        """In the series' own units."""
        return self.transform.inverse(deviations.seasonal + deviations.level + predicted)


def without_flat_profiles(seasonality: Seasonality) -> Seasonality:
    profiles = {name: getattr(seasonality, name) for name in ("daily", "weekly", "peaks", "dips")}
    return replace(seasonality, **{name: p[: len(p) * p.any()] for name, p in profiles.items()})


def _on_grid(seasonality: Seasonality, shape: tuple[int, ...]) -> Seasonality:
    arrays = (getattr(seasonality, field.name) for field in fields(seasonality))
    return Seasonality(*(a.reshape(*a.shape[:-1], *shape).astype(np.float32) for a in arrays))


def _joined(parts: Sequence[Part]) -> Part:
    names = [field.name for field in fields(parts[0])]
    joined: dict[str, Any] = {n: np.concatenate([getattr(p, n) for p in parts], -1) for n in names}
    return type(parts[0])(**joined)

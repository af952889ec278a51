"""Made-up faults and harmless changes, which the network learns to tell apart."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skstgcl._panel import statistics
from skstgcl._panel.relations import Relations

FAULT_SIZES = (4.0, 80.0)
HARMLESS_SHIFT = 9.0
_RARE_HARMLESS_SHIFT = 12.0
_LEAST_STEP = 0.02
_SILENT_SHARE = 0.03


@dataclass(frozen=True)
class Injector:
    relations: Relations
    step_size: np.ndarray  # (metric, node): the usual change from one row to the next
    is_live: np.ndarray  # (metric, node): whether the series has data

    @classmethod
    def learn(cls, deviation: np.ndarray, relations: Relations) -> Self:
        rows = statistics.evenly_spaced(np.arange(1, len(deviation)), 4096)
        step = statistics.usual_size(deviation[rows] - deviation[rows - 1])
        step_size = np.where(step > 0, step + _LEAST_STEP, 1).astype(np.float32)
        return cls(relations, step_size, ~np.isnan(np.fmax.reduce(deviation)))

    def fault(
        self, n_rows: int, sizes: tuple[float, float], rng: np.random.Generator
    ) -> np.ndarray:
        """A (time, metric, node) disturbance: a step, a ramp, an unsteady step or sheer noise."""
        reach = self._reach(rng)
        kind = rng.integers(4)
        if kind == 0:
            course = np.ones(n_rows)
        elif kind == 1:
            course = np.clip(2 * np.arange(1, n_rows + 1) / n_rows, 0.3, 1)
        elif kind == 2:
            course = rng.normal(1, 0.5, n_rows)
        else:
            course, reach = rng.normal(0, 1, n_rows), reach * self.step_size
        size = np.exp(rng.uniform(*np.log(sizes))) * (1 if rng.random() < 0.5 else -1)
        return (size * course).astype(np.float32)[:, None, None] * reach

    def add_harmless_changes(self, windows: np.ndarray, rng: np.random.Generator) -> None:
        """Shift smooth series, as deploys do, and silence a few nodes from some row on.

        ``windows`` is (time, window, metric, node) and is changed in place.
        """
        n_rows, n_windows, _, n_nodes = windows.shape
        smoothness = np.clip(1 - self.step_size / np.sqrt(2), 0, 1)
        is_rare = rng.random(windows.shape[1:]) < 0.3
        size = HARMLESS_SHIFT * smoothness + _RARE_HARMLESS_SHIFT * smoothness**6 * is_rare
        windows += size * rng.standard_normal(windows.shape[1:], np.float32)
        for window, node in np.argwhere(rng.random((n_windows, n_nodes)) < _SILENT_SHARE):
            windows[max(0, rng.integers(-n_rows, n_rows)) :, window, :, node] = np.nan

    def _reach(self, rng: np.random.Generator) -> np.ndarray:
        """How far a fault moves each series: with all its relations, some, or within nodes."""
        shape = self.is_live.shape
        origin = rng.choice(np.flatnonzero(self.is_live))
        correlation = self.relations.correlations(origin).reshape(shape)
        pattern = rng.random()
        if pattern < 0.4:
            reach = correlation * (np.abs(correlation) > 0.4)
        elif pattern < 0.7:
            reach = np.sign(correlation) * (rng.random(shape) < 0.7 * np.abs(correlation) + 0.05)
        else:
            reach = np.zeros(shape)
            reach[:, origin % shape[1]] = rng.random(shape[0]) < 0.3
        reach.flat[origin] = 1
        return (reach * self.is_live).astype(np.float32)

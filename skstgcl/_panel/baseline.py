"""Each series' expected value and usual spread, which turn raw values into deviations."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from skstgcl._panel import rhythm, statistics
from skstgcl._panel.clock import Clock
from skstgcl._panel.schema import Match
from skstgcl._panel.table import Table

MOST_DEVIATION = 1e4
CONSTANT_DEPARTURE = 30.0
"""A constant has no spread to measure in, so any move away from it counts as this deviation."""

_NOISE_POWER = 0.75
_WILD = 30
_ROUNDING = 1e-12
_LEAST_SPREAD = 0.01
_LEAST_OBSERVED = 2
_SERIES_AT_ONCE = 64


class Rhythm(NamedTuple):
    """What the time of each row lets us expect, as (time, metric, node)."""

    level: np.ndarray  # in spreads from the centre
    shape: np.ndarray  # the same, with mean 0 and variance 1
    noise: np.ndarray | float  # factor on the spread


@dataclass(frozen=True)
class Baseline:
    """All arrays end in (metric, node). A profile has no bins if there is no such rhythm."""

    centre: np.ndarray  # NaN for a series that was never observed
    spread: np.ndarray  # 0 for a constant
    daily: np.ndarray  # in spreads
    weekly: np.ndarray
    daily_noise: np.ndarray  # relative change of the spread through the day

    @classmethod
    def learn(
        cls, table: Table, match: Match, clock: Clock, excluded: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Return the baseline and the training rows' deviations from it."""
        shape, source = match.source.shape, match.source.ravel()
        values, has_clock = table.values, clock.step and table.instants is not None
        seconds = clock.wall_seconds(table) if has_clock else np.empty(0)
        deviation = np.empty((len(values), source.size), np.float32)
        blocks = []
        for start in range(0, source.size, _SERIES_AT_ONCE):
            block = slice(start, start + _SERIES_AT_ONCE)
            raw = Match(source[block], [], []).gather(values)
            raw[excluded] = np.nan
            deviation[:, block], *fields = _learn_series(raw, seconds, clock.step or 0.0)
            blocks.append(fields)
        centre, spread, *profiles = (np.hstack(parts) for parts in zip(*blocks, strict=True))
        profiles = [p[: len(p) * p.any()].reshape(-1, *shape).astype(np.float32) for p in profiles]
        baseline = cls(centre.reshape(shape), spread.reshape(shape), *profiles)
        return baseline, deviation.reshape(-1, *shape)

    def standardise(self, raw: np.ndarray) -> np.ndarray:
        """Distance from the centre, in spreads."""
        return _standardise(raw, self.centre, self.spread).astype(np.float32, order="C")

    def in_own_units(self, standard: np.ndarray) -> np.ndarray:
        return self.centre + self.spread * standard

    @property
    def has_rhythm(self) -> bool:
        return len(self.daily) + len(self.weekly) > 0

    def seconds(self, table: Table, clock: Clock) -> np.ndarray:
        """Each row's time for ``rhythm_at``. Only a rhythm needs timestamps."""
        return clock.wall_seconds(table) if self.has_rhythm else np.zeros(len(table.values))

    def rhythm_at(self, seconds: np.ndarray) -> Rhythm:
        profiles = ((self.daily, rhythm.DAY), (self.weekly, rhythm.WEEKLY.period))
        levels = [
            rhythm.profile_at(bins, seconds, period) for bins, period in profiles if len(bins)
        ]
        if not levels:
            none = np.zeros((len(seconds), *self.centre.shape), np.float32)
            return Rhythm(none, none, 1.0)
        level = sum(levels[1:], levels[0])
        middle, inverse_height = self._rhythm_extent
        has_noise = len(self.daily_noise)
        noise = 1 + rhythm.profile_at(self.daily_noise, seconds, rhythm.DAY) if has_noise else 1.0
        return Rhythm(level, (level - middle) * inverse_height, noise)

    @cached_property
    def _rhythm_extent(self) -> tuple[np.ndarray, np.ndarray]:
        profiles = [profile for profile in (self.daily, self.weekly) if len(profile)]
        variance = np.sum([profile.var(axis=0) for profile in profiles], axis=0)
        middle = np.sum([profile.mean(axis=0) for profile in profiles], axis=0)
        return middle, 1 / (np.sqrt(variance) + 1e-3)


def _learn_series(raw: np.ndarray, seconds: np.ndarray, step: float) -> tuple[np.ndarray, ...]:
    """For (time, series) values: the deviations, then each field of ``Baseline``."""

    def learn_profile(values: np.ndarray, cycle: rhythm.Cycle) -> tuple[np.ndarray, np.ndarray]:
        if rhythm.can_learn(seconds, step, cycle):
            return rhythm.learn_profile(values, seconds, step, cycle)
        return np.zeros((0, raw.shape[1])), np.zeros(raw.shape[1])

    centre, scale, residual = _standardise_tamed(raw)
    daily, predicted = learn_profile(residual, rhythm.DAILY)
    residual -= predicted
    weekly, predicted = learn_profile(residual, rhythm.WEEKLY)
    residual -= predicted
    size = np.where(scale > 0, statistics.usual_size(residual).clip(_LEAST_SPREAD), 1.0)
    residual /= size

    noise = np.minimum(np.abs(residual), 4)
    noise, _ = learn_profile(noise / (statistics.mean(noise) + 0.1), rhythm.DAILY_NOISE)
    if len(noise):
        noise = ((noise + 0.05) / (noise.mean(axis=0) + 0.05)).clip(0.4, 3) ** _NOISE_POWER - 1
        noise[:, ~daily.any(axis=0)] = 0

    # A history shows only a few of a wandering series' levels, so its spread is taken wider.
    widening = np.maximum(1, 0.5 / (1 - statistics.wander(residual)))
    size *= widening
    return residual / widening, centre, scale * size, daily / size, weekly / size, noise


def _standardise_tamed(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centre, scale and standard values, with wild ones cut so that they cannot blind a series."""
    (centre,) = statistics.quantiles(raw, 0.5)
    centre[(~np.isnan(raw)).sum(axis=0) < _LEAST_OBSERVED] = np.nan
    typical, largest = statistics.quantiles(np.abs(raw - centre), 0.99, 1.0)
    unit = np.where(typical > _ROUNDING * np.abs(centre), typical, largest)
    unit = np.where(unit > _ROUNDING * np.abs(centre), unit, 0.0)
    tamed = _standardise(raw, centre, unit).clip(-_WILD, _WILD)
    size = np.where(unit > 0, statistics.usual_size(tamed), 1.0)
    return centre, unit * size, tamed / size


def _standardise(raw: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    is_constant = scale == 0
    with np.errstate(over="ignore"):
        standard = raw - centre
        standard /= scale + is_constant
    if is_constant.any():
        offsets = standard[:, is_constant]
        has_moved = np.abs(offsets) > 1e3 * _ROUNDING * np.abs(centre[is_constant])
        standard[:, is_constant] = CONSTANT_DEPARTURE * np.sign(offsets) * has_moved
    return standard.clip(-MOST_DEVIATION, MOST_DEVIATION, out=standard)

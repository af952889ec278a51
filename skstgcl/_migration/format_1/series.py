"""What a model of format 1 says about each series."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

WANDER_LAG = 30  # rows
_RIDGE = 0.2  # of format 1's whitening
_LEAST_WHITENED = 0.3
_MOST_WANDER = 0.95
_TRENDING = 0.15
_MOST_RELIABILITY = 0.9
_DOUBTED_ROWS = 50
_LEAST_SPIKINESS = 1.2


@dataclass(frozen=True)
class SavedSeries:
    """Arrays end in (metric, node). Sizes are root mean squares, in the series' own units."""

    centre: np.ndarray  # the median; NaN if never observed
    unit: np.ndarray  # of the saved deviations; 0 for a constant
    daily: np.ndarray
    weekly: np.ndarray
    daily_noise: np.ndarray  # the spread's relative change through the day
    spread: np.ndarray  # around the profiles
    step: np.ndarray  # from one row to the next
    spikiness: np.ndarray  # 1 for normal noise; more as rare steps stand out from the usual ones
    wander: np.ndarray  # the autocorrelation at ``WANDER_LAG``
    # (series, factor): the product of two rows is their correlation
    loadings: np.ndarray
    step_loadings: np.ndarray  # of what a forecast from the rows before leaves

    @classmethod
    def read(cls, model: dict[str, Any]) -> Self:
        baseline, views = model["baseline"], model["views"]
        level, change = views["level"], views["change"]
        unit = np.nan_to_num(baseline["spread"])
        step_unit = model["encoder"]["weights"]["step_size"].reshape(unit.shape)
        spikiness = np.maximum(1 / np.asarray(change["weight"]), 1)
        # The level's weight is (1 - wander) over the size of the whitened series.
        wander = 1 - level["weight"] * _whitened_size(level["relations"]).reshape(unit.shape)
        spread, step = unit / level["scale"], unit * step_unit / change["scale"]
        # A raw counter, which format 1 took for a level, will leave its history far behind.
        only_climbs = step * np.sqrt(model["n_rows"]) < _TRENDING * unit
        reliability = min(_MOST_RELIABILITY, model["n_rows"] / (model["n_rows"] + _DOUBTED_ROWS))
        return cls(
            centre=np.array(baseline["centre"]),
            unit=unit,
            daily=unit * baseline["daily"],
            weekly=unit * baseline["weekly"],
            daily_noise=np.asarray(baseline["daily_noise"]),
            spread=np.where(only_climbs, unit, spread),
            step=np.where(only_climbs, unit, step),
            spikiness=spikiness,
            wander=np.clip(wander, 0, _MOST_WANDER),
            loadings=_loadings(level["relations"], reliability),
            step_loadings=_loadings(views["error"]["relations"], reliability),
        )

    @property
    def has_spikes(self) -> np.ndarray:
        return self.spikiness > _LEAST_SPIKINESS

    @property
    def doubted_spread(self) -> np.ndarray:
        """Format 1 trusts a series' level less, the more it wanders."""
        return self.spread / (1 - self.wander)

    @property
    def whole_spread(self) -> np.ndarray:
        """With the seasonality."""
        profiles = [profile for profile in (self.daily, self.weekly) if len(profile)]
        return np.sqrt(self.spread**2 + sum(profile.var(axis=0) for profile in profiles))


def _loadings(relations: dict[str, Any], reliability: float) -> np.ndarray:
    """Correlations hold less well in new rows than in those that they were measured on."""
    sizes = np.sqrt(reliability * relations["variances"])
    return np.asarray(relations["factors"].T * sizes, np.float32)


def _whitened_size(relations: dict[str, Any]) -> np.ndarray:
    shares, variances = relations["factors"] ** 2, relations["variances"]
    other = relations["other_variance"]
    along_factors = (variances / (variances + _RIDGE)) @ shares
    rest = (1 - shares.sum(axis=0)).clip(0) * other / (other + _RIDGE)
    return np.sqrt(along_factors + rest).clip(_LEAST_WHITENED)

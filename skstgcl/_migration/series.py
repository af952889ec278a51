"""What a model of format 1 says about each series."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

WANDER_LAG = 30  # rows
_RIDGE = 0.2  # of format 1's whitening
_LEAST_WHITENED = 0.3
_MOST_WANDER = 0.95
_LEAST_SPIKINESS = 1.2


@dataclass(frozen=True)
class SavedSeries:
    """Arrays end in (metric, node). Sizes are root mean squares, in the series' own units."""

    centre: np.ndarray  # the median; NaN if never observed
    unit: np.ndarray  # of the saved deviations; 0 for a constant
    daily: np.ndarray
    weekly: np.ndarray
    spread: np.ndarray  # around the profiles
    step: np.ndarray  # from one row to the next
    spikiness: np.ndarray  # 1 for normal noise; more as rare steps stand out from the usual ones
    wander: np.ndarray  # the autocorrelation at ``WANDER_LAG``
    loadings: np.ndarray  # (series, factor): the product of two rows is their correlation

    @classmethod
    def read(cls, model: dict[str, Any]) -> Self:
        baseline, views = model["baseline"], model["views"]
        level, change = views["level"], views["change"]
        unit = np.nan_to_num(baseline["spread"])
        step_unit = model["encoder"]["weights"]["step_size"].reshape(unit.shape)
        spikiness = np.maximum(1 / np.asarray(change["weight"]), 1)
        # The level's weight is (1 - wander) over the size of the whitened series.
        wander = 1 - level["weight"] * _whitened_size(level["relations"]).reshape(unit.shape)
        relations = views["error"]["relations"]
        return cls(
            centre=np.array(baseline["centre"]),
            unit=unit,
            daily=unit * baseline["daily"],
            weekly=unit * baseline["weekly"],
            spread=unit / level["scale"],
            step=unit * step_unit / change["scale"],
            spikiness=spikiness,
            wander=np.clip(wander, 0, _MOST_WANDER),
            loadings=np.asarray(relations["factors"].T * np.sqrt(relations["variances"])),
        )

    @property
    def has_spikes(self) -> np.ndarray:
        return self.spikiness > _LEAST_SPIKINESS

    @property
    def whole_spread(self) -> np.ndarray:
        """With the seasonality."""
        profiles = [profile for profile in (self.daily, self.weekly) if len(profile)]
        return np.sqrt(self.spread**2 + sum(profile.var(axis=0) for profile in profiles))


def _whitened_size(relations: dict[str, Any]) -> np.ndarray:
    shares, variances = relations["factors"] ** 2, relations["variances"]
    other = relations["other_variance"]
    along_factors = (variances / (variances + _RIDGE)) @ shares
    rest = (1 - shares.sum(axis=0)).clip(0) * other / (other + _RIDGE)
    return np.sqrt(along_factors + rest).clip(_LEAST_WHITENED)

"""How far each series usually goes, and all of them together.

Format 1's score is mostly a mean over the series, as today's unrest is. The factors were measured
as those at which converted models rank real rows as they did before.
"""

from typing import Any

import numpy as np

from skstgcl import _constants as constants
from skstgcl._baseline.transform import Transform
from skstgcl._migration.format_1.baseline import on_log_scale
from skstgcl._migration.format_1.series import SavedSeries
from skstgcl._migration.peaks import own_peaks, unexplained_peaks
from skstgcl._scoring.bars import Peaks
from skstgcl._scoring.unrest import Noise, Unrest
from skstgcl._training.calibration import Calibration

_LEVEL_GAIN = 2.0  # format 1 weighs levels more against steps
_USUAL_POWER = 4.0  # and has no allowance for a series that turns noisy, short of this
_USUAL_UNREST = 0.5  # of the saved one, since format 1 also tells calm rows from usual ones
_UNREST_PER_SAVED = 11.0


def convert_peaks(
    series: SavedSeries, transform: Transform, on_noise: Calibration
) -> tuple[Peaks, Peaks]:
    """The noise tells how much of each series its neighbours explain."""
    own, unexplained, _ = on_noise.usual()
    size = _size(series.doubted_spread, series, transform)
    left = size * np.minimum(unexplained.scale / own.scale, 1)
    at_bar = on_log_scale(constants.BAR_Z * series.spread, series, transform) / constants.BAR_Z
    lasting = np.minimum(on_noise.history.scale, at_bar)
    return own_peaks(size / constants.OWN_WEIGHT, lasting, on_noise.system), unexplained_peaks(
        left, left
    )


def convert_noise(series: SavedSeries, transform: Transform) -> Noise:
    own = _size(series.doubted_spread, series, transform) / np.float32(_LEVEL_GAIN)
    step = _size(series.step * series.spikiness, series, transform)
    return Noise(own, step, np.full(own.shape, _USUAL_POWER, np.float32))


def convert_unrest(gauge: dict[str, Any]) -> Unrest:
    """Format 1's energy is ``DEGREES`` times the surprise."""
    level, _, _, change, *_ = gauge["usual"][:, 0]
    energy = float(_LEVEL_GAIN**2 * level + constants.STEP_WEIGHT * change)
    usual = _USUAL_UNREST * energy / constants.DEGREES
    most = _UNREST_PER_SAVED * float(gauge["high"][0, 0])
    return Unrest(usual, usual * float(2 * np.exp(most / constants.UNREST_WEIGHT) - 1))


def usual_evidence(unrest: Unrest, of_noise: Unrest) -> float:
    """The saved unrest includes harmless changes, and the noise's is too high for spiky series."""
    ratio = min(of_noise.usual / unrest.usual, 1 / _USUAL_UNREST)
    return constants.UNREST_WEIGHT * float(np.log((ratio + 1) / 2))


def _size(linear: np.ndarray, series: SavedSeries, transform: Transform) -> np.ndarray:
    return np.maximum(on_log_scale(linear, series, transform), transform.least_scale)

"""Earlier formats know a series' usual sizes, and not its daily maxima.

Their surprise is at a residual over its size, so a bar at ``BAR_Z`` sizes gives the same one.
"""

import numpy as np

from skstgcl import _constants as constants
from skstgcl._scoring.bars import N_BRIEF, Peaks
from skstgcl._scoring.durations import durations_for
from skstgcl._scoring.system import System
from skstgcl._validation.kinds import column


def own_peaks(with_spikes: np.ndarray, lasting: np.ndarray, system: System) -> Peaks:
    """What users feel pages once it lasts, whatever its spikes and its neighbours excuse."""
    has_lasted = np.arange(len(durations_for(system.clock)))[:, None, None] >= N_BRIEF - 1
    is_felt = has_lasted & column("is_outage", system.kind_grid)
    return _for_sizes(np.where(is_felt, lasting, with_spikes))


def unexplained_peaks(with_spikes: np.ndarray, lasting: np.ndarray) -> Peaks:
    return _for_sizes(np.stack([*[with_spikes] * (N_BRIEF - 1), lasting]))


def _for_sizes(sizes: np.ndarray) -> Peaks:
    """Undo the margin that ``bars_of`` adds."""
    bars, nothing = constants.BAR_Z * sizes, np.zeros(sizes.shape, np.float32)
    weekly = np.maximum(bars / constants.BAR_MARGIN, bars - constants.MOST_BAR_MARGIN)
    return Peaks(nothing, weekly.astype(np.float32), nothing, nothing[0])

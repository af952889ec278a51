"""Earlier formats know a series' usual sizes, and not its daily maxima."""

import numpy as np

from skstgcl import _constants as constants
from skstgcl._scoring.bars import Peaks
from skstgcl._scoring.durations import durations_for
from skstgcl._scoring.system import System
from skstgcl._validation.kinds import UNKNOWN

P = dict(a=1.4, b=1.15, c=1.0, o=2.0, l=1.0, u=2.0)


def peaks_for(
    own: np.ndarray, graph: np.ndarray, held: np.ndarray, system: System
) -> tuple[Peaks, Peaks]:
    is_brief = np.reshape(durations_for(system.clock), (-1, 1, 1)) < 4
    lasting = np.where(system.kind_grid == UNKNOWN, P["u"], P["l"])
    own_sizes = own * np.where(is_brief, P["o"], lasting)
    return _at(own_sizes), _at(np.stack([P["a"] * graph, P["b"] * graph, P["c"] * np.minimum(graph, held)]))


def _at(sizes: np.ndarray) -> Peaks:
    """The peaks from which ``bars_of`` derives bars at ``BAR_Z`` times these sizes."""
    bars = constants.BAR_Z * sizes
    weekly = np.maximum(bars / constants.BAR_MARGIN, bars - constants.MOST_BAR_MARGIN)
    nothing = np.zeros(sizes.shape, np.float32)
    return Peaks(nothing, weekly.astype(np.float32), nothing, nothing[0])

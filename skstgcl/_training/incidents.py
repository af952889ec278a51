"""Finding the incidents in an unlabelled history."""

import numpy as np
from scipy.ndimage import median_filter

_INCIDENT_WINDOW = 9


def in_local_incident(energy: np.ndarray) -> np.ndarray:
    """Rows in which a few nodes stand out for long. Short spikes stay, to be learned as normal."""
    energy = np.nan_to_num(energy)
    mean = energy.mean(axis=1)
    lasting_peak = np.max([median_filter(node, _INCIDENT_WINDOW) for node in energy.T], axis=0)
    cushion = np.median(mean) + 1e-3
    contrast = np.log((lasting_peak + cushion) / (mean + cushion))
    middle, upper = np.quantile(contrast, [0.5, 0.75])
    return contrast > upper + 3 * (upper - middle)

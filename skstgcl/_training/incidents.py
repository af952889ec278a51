"""Finding the incidents in an unlabelled history."""

from functools import reduce

import numpy as np
from scipy.ndimage import median_filter

from skstgcl._panel import statistics
from skstgcl._scoring.views import Maps, View

_INCIDENT_WINDOW = 9


def in_local_incident(deviation: np.ndarray, view: View, spans: list[slice]) -> np.ndarray:
    """Rows in which a few nodes stand out for long. Short spikes stay, to be learned as normal."""
    maps, energy = Maps.of([view]), np.empty((deviation.shape[2], len(deviation)), np.float32)
    for rows in spans:
        level = np.moveaxis(deviation[rows], 0, 2)[None].copy()
        seen = 1 - np.isnan(level).astype(np.float32)
        with np.errstate(invalid="ignore"):
            (nodes,) = maps.node_energy(statistics.zero_if_missing(level), seen, np.log1p)
        energy[:, rows] = statistics.zero_if_missing(nodes)
    mean = energy.mean(axis=0)
    lasting_peak = reduce(np.maximum, (median_filter(node, _INCIDENT_WINDOW) for node in energy))
    cushion = np.median(mean) + 1e-3
    contrast = np.log((lasting_peak + cushion) / (mean + cushion))
    middle, upper = np.quantile(contrast, [0.5, 0.75])
    return contrast > upper + 3 * (upper - middle)

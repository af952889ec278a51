"""The training rows, as the network and its calibration take them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class History:
    deviation: np.ndarray  # (time, metric, node)
    steps: np.ndarray  # from the row before
    n_fitted: int  # the later rows are held out from the network
    rows_per_day: int

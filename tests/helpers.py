from functools import partial

import numpy as np

from skstgcl import AdaptiveSTGraphDetector

quick = partial(AdaptiveSTGraphDetector, max_epochs=1, device="cpu", random_state=0)
assert_same_scores = partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-4)


def flat(frame):
    return frame.set_axis([f"{service}__{metric}" for service, metric in frame.columns], axis=1)


def scaled(frame, service, rows, factor):
    """A copy in which one service's metrics are multiplied in some rows."""
    frame = frame.copy()
    frame.iloc[rows, frame.columns.get_locs([service])] *= factor
    return frame

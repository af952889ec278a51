"""Judging a detector without labels, by the made-up faults that it finds in given rows."""

import numpy as np
from sklearn.metrics import average_precision_score

from skstgcl._panel.relations import Relations
from skstgcl._panel.schema import Match
from skstgcl._panel.table import Table
from skstgcl._scoring.model import Model
from skstgcl._scoring.run import Run
from skstgcl._training.injection import Injector

_SIZES = (2.0, 12.0)
_DURATIONS = (3, 40)
_PAUSES = (40, 120)
_ROWS_TO_JUDGE = 8000
_MOST_ROUNDS = 4


def injected_fault_score(
    model: Model, table: Table, match: Match, device: str, weight: np.ndarray | None
) -> float:
    """Average precision. The faults depend on the data alone, so all candidates meet the same."""
    deviation = np.concatenate([p.deviation for p in Run(model).advance(table, match, device)])
    if len(deviation) < 2 or np.isnan(deviation).all():
        return 0.0
    injector = Injector.learn(deviation, Relations.learn(deviation))
    rng, n_rows = np.random.default_rng(0), len(deviation)
    truths, scores = [], []
    for _ in range(int(np.clip(_ROWS_TO_JUDGE // n_rows, 1, _MOST_ROUNDS))):
        disturbance = np.zeros_like(deviation)
        start = int(rng.integers(min(_PAUSES[0], n_rows // 2), min(_PAUSES[1], n_rows)))
        while start < n_rows:
            span = disturbance[start : start + int(np.exp(rng.uniform(*np.log(_DURATIONS))))]
            span += injector.fault(len(span), _SIZES, rng)
            start += len(span) + int(rng.integers(*_PAUSES))
        truths.append(disturbance.any(axis=(1, 2)))
        scores += [p.scores for p in Run(model).advance(table, match, device, disturbance)]
    weights = None if weight is None else np.tile(weight, len(truths))
    truth = np.concatenate(truths)
    return float(average_precision_score(truth, -np.concatenate(scores), sample_weight=weights))

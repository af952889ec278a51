"""Judging a detector without labels, by the made-up faults that it finds in given rows."""

import numpy as np
from sklearn.metrics import average_precision_score

from skstgcl._arrays import HOST
from skstgcl._scoring.model import Model
from skstgcl._scoring.run import Run
from skstgcl._training.injection import draw_faults
from skstgcl._validation.schema import Match
from skstgcl._validation.table import Table

_DURATIONS = (3, 40)
_PAUSES = (40, 120)
_ROWS_TO_JUDGE = 8000
_MOST_ROUNDS = 4


def injected_fault_score(
    model: Model, table: Table, match: Match, device: str, weight: np.ndarray | None
) -> float:
    """Average precision. The faults depend on the data alone, so all candidates meet the same."""
    n_rows, (n_metrics, n_nodes) = len(table.values), model.schema.shape
    if n_rows < 2 or not np.isfinite(table.values).any():
        return 0.0
    unit = np.maximum(model.predictor.scale, model.baseline.transform.least_change / 4)
    rng, harm = np.random.default_rng(0), model.stages_on(HOST).measuring.excess
    truths, scores = [], []
    for _ in range(int(np.clip(_ROWS_TO_JUDGE // n_rows, 1, _MOST_ROUNDS))):
        disturbance = np.zeros((n_rows, n_metrics, n_nodes), np.float32)
        start = int(rng.integers(min(_PAUSES[0], n_rows // 2), min(_PAUSES[1], n_rows)))
        while start < n_rows:
            node, (fault,) = rng.integers(n_nodes), draw_faults(1, n_metrics, rng)
            hurts = np.where(fault > 0, harm.rise_hurts[:, node], harm.fall_hurts[:, node])
            stop = start + int(np.exp(rng.uniform(*np.log(_DURATIONS))))
            disturbance[start:stop, :, node] = np.where(hurts, fault, -fault) * unit[:, node]
            start = stop + int(rng.integers(*_PAUSES))
        truths.append(disturbance.any(axis=(1, 2)))
        scores += [c.scores for c in Run().advance(model, table, match, device, disturbance)]
    weights = None if weight is None else np.tile(weight, len(truths))
    truth = np.concatenate(truths)
    return float(average_precision_score(truth, -np.concatenate(scores), sample_weight=weights))

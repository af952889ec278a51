"""Learn what is usual for a trained network on its training rows, and set the threshold."""

import numpy as np

from skstgcl._panel import statistics
from skstgcl._panel.clock import LONG_GAP_STEPS, pieces
from skstgcl._scoring.encoder import Encoded, Encoder
from skstgcl._scoring.evidence import Evidence, Gauge, Signs
from skstgcl._scoring.model import Views
from skstgcl._scoring.threshold import Threshold
from skstgcl._scoring.views import View, trust_in_level
from skstgcl._settings import Settings

_MOST_ROWS = 30_000
_SAMPLE_ROWS = 6000


def calibrate(
    encoder: Encoder, deviation: np.ndarray, steps: np.ndarray, n_fitted: int, settings: Settings
) -> tuple[Views, Gauge, Gauge, Threshold]:
    """Return the views, the system's and the nodes' gauges, and the threshold."""
    is_held_out = (np.arange(len(deviation)) >= n_fitted)[-_MOST_ROWS:]
    deviation, steps = deviation[-_MOST_ROWS:], steps[-_MOST_ROWS:]
    spans = list(pieces(steps, encoder.rows_at_once(settings.device)))

    encoded: list[Encoded] = []
    memory: dict[str, np.ndarray] = {}
    for rows in spans:
        memory = {} if steps[rows.start] > LONG_GAP_STEPS else memory
        piece, memory = encoder.encode(deviation[rows], memory, settings.device)
        encoded.append(piece._replace(adjacency=np.empty(0)))

    is_sampled = np.zeros(len(deviation), bool)
    is_sampled[statistics.evenly_spaced(np.arange(len(deviation)), _SAMPLE_ROWS)] = True

    def sample(name: str) -> np.ndarray:
        parts = zip(encoded, spans, strict=True)
        return np.concatenate([getattr(piece, name)[is_sampled[rows]] for piece, rows in parts])

    views = Views(
        View.learn(deviation[is_sampled], whiten=True, trust=trust_in_level(deviation)),
        View.learn(sample("error"), whiten=True),
        View.learn(sample("change"), whiten=False),
    )
    signs = [views.signs(deviation[rows], encoded.pop(0)) for rows in spans]
    joined = Signs(*map(np.concatenate, zip(*signs, strict=True)))
    sampled = Signs(*(sign[is_sampled] for sign in joined))
    system, nodes = (Gauge.learn(sampled, by_node) for by_node in (False, True))

    evidence, weighed = Evidence(system), []
    for rows, piece_signs in zip(spans, signs, strict=True):
        evidence = Evidence(system) if steps[rows.start] > LONG_GAP_STEPS else evidence
        weighed.append(evidence.weigh(piece_signs)[:, 0])
    has_data = ~np.isnan(joined.fault).all(axis=1)
    threshold = Threshold.learn(
        np.concatenate(weighed)[has_data], is_held_out[has_data], settings.false_alarm_rate
    )
    return views, system, nodes, threshold

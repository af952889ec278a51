"""What a run shows of single nodes, as frames with the user's names."""

from collections import deque
from collections.abc import Iterable

import numpy as np
import pandas as pd

from skstgcl._scoring.evidence import Evidence
from skstgcl._scoring.model import Model
from skstgcl._scoring.run import Piece


def node_scores(model: Model, pieces: Iterable[Piece], index: pd.Index) -> pd.DataFrame:
    names, numbers = model.schema.node_order()
    scores = np.empty((len(index), len(names)))
    evidence = Evidence(model.node_gauge)
    for piece in pieces:
        scores[piece.rows] = 0 - evidence.weigh(piece.signs, piece.follows_gap)[:, numbers]
    return pd.DataFrame(scores, index, names, copy=False)


def observed_and_expected(
    model: Model, pieces: Iterable[Piece], index: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame]:
    cells, names = model.schema.cells, model.schema.series_index
    values = np.empty((2, len(index), len(cells)))
    for piece in pieces:
        grids = np.stack([piece.observed, model.baseline.in_own_units(piece.expected)])
        values[:, piece.rows] = grids.reshape(2, len(piece.scores), -1)[:, :, cells]
    observed, expected = (pd.DataFrame(part, index, names.copy(), copy=False) for part in values)
    return observed, expected


def last_adjacency(model: Model, pieces: Iterable[Piece]) -> pd.DataFrame:
    (last,) = deque(pieces, maxlen=1)
    names, numbers = model.schema.node_order()
    place = np.argsort(numbers)
    dense = np.zeros((len(names), len(names)))
    weights = last.adjacency[:, :, 0, -1].T.cpu().numpy()
    dense[place[:, None], place[model.encoder.neighbours]] = weights
    return pd.DataFrame(dense, names, names.rename("neighbour"), copy=False)

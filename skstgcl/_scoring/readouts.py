"""What a run shows of single nodes, as frames with the user's names."""

from collections import deque
from collections.abc import Iterable

import numpy as np
import pandas as pd

from skstgcl._scoring.chunk import Chunk
from skstgcl._scoring.model import Model


def node_scores(model: Model, chunks: Iterable[Chunk], index: pd.Index) -> pd.DataFrame:
    names, numbers = model.schema.node_order()
    scores = np.empty((len(index), len(names)))
    for chunk in chunks:
        scores[chunk.span] = 0 - np.log1p(chunk.services[:, numbers])
    return pd.DataFrame(scores, index, names, copy=False)


def observed_and_expected(
    model: Model, chunks: Iterable[Chunk], index: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame]:
    cells, names = model.schema.cells, model.schema.series_index
    is_counter = model.baseline.transform.is_counter
    values = np.empty((2, len(index), len(cells)))
    for chunk in chunks:
        raw = chunk.rows.raw
        expected = model.baseline.expected(chunk.deviations, chunk.predicted_mean)
        expected[:, is_counter] += (raw - chunk.deviations.values)[:, is_counter]
        values[:, chunk.span] = np.stack([raw, expected]).reshape(2, len(raw), -1)[:, :, cells]
    observed, expected = (pd.DataFrame(part, index, names.copy(), copy=False) for part in values)
    return observed, expected


def last_adjacency(model: Model, chunks: Iterable[Chunk]) -> pd.DataFrame:
    """Between services: the mean of their series' edges."""
    (last,) = deque(chunks, maxlen=1)
    names, numbers = model.schema.node_order()
    place, neighbours = np.argsort(numbers), model.predictor.neighbours
    weights = last.outputs.predicted.adjacency[:, :, 0, -1].cpu().numpy().reshape(neighbours.shape)
    is_edge = model.predictor.weights["graph.is_edge"].reshape(neighbours.shape)
    dense = np.zeros((len(names), len(names)))
    np.add.at(dense, (place, place[neighbours]), weights * is_edge)
    np.fill_diagonal(dense, 0)  # a series may draw on the load of its own service
    (alone,) = np.nonzero(~dense.any(axis=1))
    dense[alone, alone] = 1
    dense /= dense.sum(axis=1, keepdims=True)
    return pd.DataFrame(dense, names, names.rename("neighbour"), copy=False)

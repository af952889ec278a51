"""The ranking of services and metrics that users see."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skstgcl._blame import causes
from skstgcl._blame.tally import NEVER, Tally, recent_calm
from skstgcl._panel.names import Name
from skstgcl._scoring.model import Model
from skstgcl._scoring.run import Piece

Labeller = Callable[[np.ndarray], pd.Index]
"""Turns rows' stamps back into the user's labels."""


@dataclass(frozen=True)
class Explanation:
    """Who is to blame for a span of rows. Blame ranks; it is not a probability.

    Attributes
    ----------
    nodes : Series
        Each node's blame, most first.
    metrics : Series
        Each (node, metric)'s blame, most first.
    details : frame
        In the order of ``metrics``: the ``observed`` and the ``expected`` value at the series'
        worst row, their distance in usual spreads as ``deviation``, and the ``onset`` of that
        deviation, which is missing if the series stayed in order.
    silent : list
        Nodes with no data in the span.
    """

    nodes: pd.Series
    metrics: pd.Series
    details: pd.DataFrame
    silent: list[Name]


def explain_span(
    model: Model, pieces: Iterable[Piece], span: slice, offset: float, index: pd.Index
) -> Explanation:
    """``pieces`` end where the span does."""
    calm, tally = np.empty((0, *model.schema.shape), np.float32), None
    for piece in pieces:
        first = max(span.start - piece.rows.start, 0)
        if tally is None:
            calm = recent_calm(calm, piece, piece.scores[:first] >= offset)
        if first < len(piece.scores):
            stamps = np.arange(piece.rows.start, piece.rows.stop)
            tally = tally or Tally.after(calm)
            tally = tally.add(piece, slice(first, None), stamps, model.views.level.scale)
    assert tally is not None
    return explain(model, tally, index.take)


def explain(model: Model, tally: Tally, label: Labeller) -> Explanation:
    schema, baseline = model.schema, model.baseline
    names = schema.series_index
    metric_kind = np.zeros(schema.shape, int)
    metric_kind.flat[schema.cells] = names.codes[1]
    series, evidence = causes.own_evidence(tally.strength(), metric_kind)

    is_silent = tally.count.sum(axis=0) == 0
    blame = causes.trace_causes(
        evidence,
        onset=np.take_along_axis(tally.onset, series.argmax(axis=0, keepdims=True), 0)[0],
        fell_silent=is_silent & ~np.isnan(tally.reference).all(axis=0),
        calls=model.numbered_calls,
        neighbours=model.encoder.neighbours,
    )
    series = (series * blame / np.maximum(series.sum(axis=0), 1e-12)).flat[schema.cells]

    order = np.argsort(-series, kind="stable")
    cells, onset = schema.cells[order], tally.onset.flat[schema.cells[order]]
    began = onset != NEVER
    details = pd.DataFrame(
        {
            "observed": tally.observed.flat[cells],
            "expected": baseline.in_own_units(tally.expected).flat[cells],
            "deviation": tally.deviation.flat[cells],
            "onset": pd.Series(label(onset[began]), np.flatnonzero(began)),
        },
        index=pd.RangeIndex(len(cells)),
    ).set_axis(names[order])
    nodes, numbers = schema.node_order()
    return Explanation(
        pd.Series(blame[numbers], nodes, name="blame").sort_values(ascending=False, kind="stable"),
        pd.Series(series[order], details.index, name="blame"),
        details,
        nodes[is_silent[numbers]].tolist(),
    )

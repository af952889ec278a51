"""The ranking of services and metrics that users see."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from skstgcl import _constants as constants
from skstgcl._incidents.ranking import rank, traffic_of, worst_deviation
from skstgcl._incidents.totals import NEVER, Totals, surprise_before
from skstgcl._scoring.chain import NEW_ERRORS, SILENT
from skstgcl._scoring.chunk import Chunk
from skstgcl._scoring.model import Model
from skstgcl._scoring.silence import STATES
from skstgcl._validation.kinds import CAPACITY, ERRORS, SUCCESS, TRAFFIC
from skstgcl._validation.names import Name

Labeller = Callable[[np.ndarray], pd.Index]
"""Turns rows' stamps back into the user's labels."""

_NO_TIME = pd.Timedelta(0)


@dataclass(frozen=True)
class Precedent:
    """The judged incident that a later one resembles. ``id`` is that of its verdict."""

    id: int
    verdict: Literal["confirmed", "dismissed"]
    start: pd.Timestamp | None
    culprits: tuple[Name, ...]
    note: str
    similarity: float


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
        worst row, their distance in usual scales as ``deviation``, the ``onset`` of that
        deviation, which is missing if the series stayed in order, and its ``direction``: "up",
        "down", "silent" or "frozen". A counter's values are its rise in one step. ``surprise``
        says how unusual the series was on average, and ``harmful`` whether it was worth a page.
    silent : list
        Nodes with no data in the span.
    dead : list
        Nodes that went silent or froze, or that did next to none of their work at the worst.
    duration : Timedelta
        Of the rows that are explained. Without timestamps a row counts as a minute.
    start, end : timestamp or row label
        The first and the last of those rows.
    resembles : object or None
        With ``feedback``, the judged incident that is most like this one: the ``id`` of its
        ``verdict``, its ``start``, ``culprits`` and ``note``, and the ``similarity``.
    unaided : Series or None
        ``nodes`` as the metrics alone give it, if a confirmed incident has moved the blame.

    Examples
    --------
    >>> from skstgcl import AdaptiveSTGraphDetector
    >>> from skstgcl.datasets import make_cloud_metrics
    >>> data = make_cloud_metrics(4, anomaly_ratio=0, random_state=0)
    >>> detector = AdaptiveSTGraphDetector(max_epochs=1, random_state=0).fit(data.train)
    >>> X = data.test[:60].copy()
    >>> X.loc[X.index[20:30], ("storage-03", "latency")] *= 10
    >>> explanation = detector.explain(X, "2026-01-08 00:20", "2026-01-08 00:29")
    >>> explanation.nodes.index[0]
    'storage-03'
    >>> worst = explanation.details.iloc[0]
    >>> print(worst.name, worst.direction, worst.onset)
    ('storage-03', 'latency') up 2026-01-08 00:20:00
    """

    nodes: pd.Series
    metrics: pd.Series
    details: pd.DataFrame
    silent: list[Name]
    dead: list[Name] = field(default_factory=list)
    duration: pd.Timedelta = _NO_TIME
    start: Any = None
    end: Any = None
    resembles: Precedent | None = None
    unaided: pd.Series | None = None


Informer = Callable[[Explanation], Explanation]
"""Adds what people's verdicts say."""


def totals_of_span(model: Model, chunks: Iterable[Chunk], span: slice) -> Totals:
    """``chunks`` end where the span does."""
    before, totals = np.zeros(model.channel_shape), None
    for chunk in chunks:
        n_before = min(max(span.start - chunk.span.start, 0), len(chunk.scores))
        if totals is None:
            before = surprise_before(before, chunk, n_before)
        for row in range(n_before, len(chunk.scores)):
            totals = (totals or Totals.begin(before)).add(chunk, row, chunk.span.start + row)
    assert totals is not None
    return totals


def explain(
    model: Model, totals: Totals, label: Labeller, is_foreign: np.ndarray | bool = False
) -> Explanation:
    """``is_foreign`` marks the channels that belong to another incident."""
    schema, system = model.schema, model.system
    blame = rank(model, totals, is_foreign)
    (observed, expected, _), deviation = totals.at_worst, worst_deviation(model, totals)
    is_count = (system.channel_kinds == ERRORS) & (observed >= 0)
    expected = np.where(is_count, expected.clip(0), expected)
    direction = np.where(observed < expected, "down", "up").astype(object)
    direction[np.isnan(observed)] = "silent"

    # A service's silence is that of each of its series.
    series, onset = blame[:SILENT].copy(), totals.onset[:SILENT].copy()
    is_own = np.logical_not(is_foreign)
    surprise, is_harmful = is_own * totals.surprise / totals.n_rows, is_own & (totals.harm >= 1)
    is_dead = _is_dead(model, totals, is_harmful) | (is_own & (totals.worst > 1))[SILENT]
    for state, name in enumerate(STATES, start=SILENT):
        share = blame[state] * system.is_series
        leads = share > series[:-1]
        series[:-1] += share
        surprise[:NEW_ERRORS] += surprise[state] * system.is_series
        direction[:-1][leads] = name
        onset[:-1] = np.where(leads, totals.onset[state], onset[:-1])

    cells, names = schema.cells, schema.series_index
    if new := {n: m for n, m in totals.new_error_names.items() if blame[NEW_ERRORS, n] > 0}:
        cells = np.append(cells, [system.kind_grid.size + node for node in new])
        added = [(schema.nodes[node], metric) for node, metric in new.items()]
        names = pd.MultiIndex.from_tuples([*schema.series, *added], names=names.names)
    order = np.argsort(-series.flat[cells], kind="stable")
    cells = cells[order]
    began = onset.flat[cells] != NEVER
    details = pd.DataFrame(
        {
            "observed": observed.flat[cells],
            "expected": expected.flat[cells],
            "deviation": deviation.flat[cells],
            "onset": pd.Series(label(onset.flat[cells][began]), np.flatnonzero(began)),
            "direction": direction.flat[cells],
            "surprise": surprise.flat[cells],
            "harmful": is_harmful.flat[cells],
        },
        index=pd.RangeIndex(len(cells)),
    ).set_axis(names[order])
    nodes, numbers = schema.node_order()
    by_node = pd.Series(blame.sum(axis=0)[numbers], nodes, name="blame")
    return Explanation(
        by_node.sort_values(ascending=False, kind="stable"),
        pd.Series(series.flat[cells], details.index, name="blame"),
        details,
        nodes[totals.n_silent[numbers] == totals.n_rows].tolist(),
        nodes[is_dead[numbers]].tolist(),
        pd.Timedelta(minutes=model.clock.minutes_in(float(totals.n_rows))),
    )


def _is_dead(model: Model, totals: Totals, is_harmful: np.ndarray) -> np.ndarray:
    """By node. What lies under the knee of the log scale is next to nothing."""
    kinds, (observed, expected, _) = model.system.channel_kinds, totals.at_worst
    has_stopped = np.isin(kinds, [TRAFFIC, SUCCESS, CAPACITY])
    has_stopped &= observed * constants.KNEE_RATIO <= expected
    requests = traffic_of(kinds, totals.means[0])
    only_fails = (kinds == ERRORS) & ((requests - observed) * constants.KNEE_RATIO <= requests)
    is_lost = is_harmful[:SILENT] & (has_stopped | only_fails)
    return is_lost.any(axis=0) | is_harmful[SILENT:].any(axis=0)

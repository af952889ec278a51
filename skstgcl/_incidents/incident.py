"""An incident as users see it, alone and in a frame."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from skstgcl import _constants as constants
from skstgcl._incidents.explanation import Explanation, Informer, Labeller, explain
from skstgcl._incidents.resemblance import resemblance
from skstgcl._incidents.severity import severity
from skstgcl._incidents.summary import circumstances, headline
from skstgcl._incidents.tracker import Change, Episode, Status, Tracker
from skstgcl._incidents.withholding import withheld_by
from skstgcl._scoring.chunk import Chunk
from skstgcl._scoring.model import Model

_MOST_LEADING = 3

_COLUMNS = (
    *("start", "end", "severity", "nodes", "metrics", "ongoing", "ending", "changes"),
    *("urgency", "time_left", "summary"),
)

Ending = Literal["recovered", "new normal", "maintenance"]


@dataclass(frozen=True)
class Incident:
    """One incident as it stands when it is reported.

    Attributes
    ----------
    status : {"opened", "escalated", "ongoing", "closed"}
        A notice is "escalated" once, in the row in which it becomes a page.
    start, end : timestamp or row label
        Its first flagged row, and the latest row in which it showed.
    severity : float
        The harm at its worst, where 1 is one service's work lost entirely.
    explanation : Explanation
        Blame, from its rows so far.
    ending : {"recovered", "new normal", "maintenance", None}
        How it ended, once it is closed. A maintenance window closes its services' incidents.
    urgency : {"page", "notice"}
        A page does harm, and should wake someone. A notice is unusual, and worth a look tomorrow.
    time_left : Timedelta or None
        From ``end`` until a disk, a heap or a pool runs out, where its limit is known.
    headline : str
        What is wrong, in the metric's unit, against what was expected.
    summary : str
        The headline, then since when, why it is urgent, the second suspect and the callers that
        suffer, and with ``feedback`` the judged incident that it resembles. It is for people, and
        its wording may change in any release.

    Examples
    --------
    >>> from skstgcl import AdaptiveSTGraphDetector
    >>> from skstgcl.datasets import make_cloud_metrics
    >>> data = make_cloud_metrics(4, anomaly_ratio=0, random_state=0)
    >>> detector = AdaptiveSTGraphDetector(max_epochs=1, random_state=0).fit(data.train)
    >>> X = data.test[:60].copy()
    >>> X.loc[X.index[20:30], ("storage-03", "latency")] *= 10
    >>> stream = detector.stream()
    >>> scores = stream.update(X[:25])
    >>> incident = stream.incident
    >>> incident.status, incident.metrics, incident.changes[0]["direction"]
    ('ongoing', [('storage-03', 'latency')], 'up')
    >>> stream.accept(incident)
    >>> stream.events[0].ending
    'new normal'
    """

    status: Status
    start: Any
    end: Any
    severity: float
    explanation: Explanation
    ending: Ending | None = None
    urgency: Literal["page", "notice"] = "page"
    time_left: pd.Timedelta | None = None
    headline: str = ""
    summary: str = ""

    @property
    def ongoing(self) -> bool:
        """Whether it is still open."""
        return self.status != "closed"

    @property
    def nodes(self) -> list[Any]:
        """Up to three leading nodes, most to blame first."""
        return _leading(self.explanation.nodes)

    @property
    def metrics(self) -> list[Any]:
        """Up to three leading (node, metric) pairs."""
        return _leading(self.explanation.metrics)

    @property
    def changes(self) -> list[dict[str, Any]]:
        """For each of ``metrics``: its ``direction``, and ``observed`` and ``expected`` values."""
        leading = self.explanation.details.iloc[: len(self.metrics)]
        return leading[["direction", "observed", "expected"]].to_dict("records")

    def __repr__(self) -> str:
        return (
            f"Incident({self.status} {self.urgency}, {self.start} to {self.end}, "
            f"severity={self.severity:.2f}, nodes={self.nodes})"
        )


def report(
    change: Change, episode: Episode, model: Model, label: Labeller, inform: Informer | None = None
) -> Incident:
    start, end = label(np.array([episode.first_stamp, episode.last_stamp])).tolist()
    minutes_left = model.clock.minutes_in(episode.rows_left)
    endings: dict[Change, Ending] = {
        "closed": "new normal" if episode.is_unchanged else "recovered",
        "suspended": "maintenance",
    }
    seen = replace(explain(model, episode.totals, label, episode.is_foreign), start=start, end=end)
    explanation = inform(seen) if inform else seen
    # A verdict may blame a service that shows nothing, and the words must say what is wrong.
    worded = explanation if explanation is seen or _leader_is_off(explanation) else seen
    what = headline(model, episode, worded)
    forecast = np.inf if change in endings else minutes_left
    summary = f"{what}. {circumstances(model, episode, worded, start, forecast)}"
    if explanation.resembles:
        summary += f" {resemblance(explanation.resembles, start)}"
    return Incident(
        "closed" if change == "suspended" else change,
        start,
        end,
        severity(model, episode.totals, episode.has_owned),
        explanation,
        ending=endings.get(change),
        urgency="page" if episode.is_urgent else "notice",
        time_left=pd.Timedelta(minutes=round(minutes_left)) if minutes_left < np.inf else None,
        headline=what,
        summary=summary,
    )


def _leader_is_off(explanation: Explanation) -> bool:
    details = explanation.details
    is_leader = details.index.get_level_values(0) == explanation.nodes.index[0]
    return bool(details.surprise[is_leader].iloc[0] > constants.HOLD)


def list_incidents(
    model: Model,
    tracker: Tracker,
    chunks: Iterable[Chunk],
    index: pd.Index,
    inform: Informer | None,
) -> pd.DataFrame:
    def record(change: Change, episode: Episode) -> tuple[Any, ...]:
        incident = report(change, episode, model, index.take, inform)
        return episode.first_stamp, *(getattr(incident, name) for name in _COLUMNS)

    stamps, withheld = np.arange(len(index)), withheld_by(inform, model)
    records = [
        record(change, episode)
        for chunk in chunks
        for change, episode in tracker.follow(chunk, stamps[chunk.span], withheld)[0]
        if change in ("closed", "suspended")
    ]
    records += [record("ongoing", withheld.told(episode)) for episode in tracker.ongoing]
    types = {"start": index.dtype, "end": index.dtype, "severity": float, "ongoing": bool}
    rows = [fields for _, *fields in sorted(records, key=lambda fields: fields[0])]
    return pd.DataFrame(rows, columns=list(_COLUMNS), dtype=object).astype(types)


def leading_nodes(
    model: Model, tracker: Tracker, chunks: Iterable[Chunk], index: pd.Index
) -> pd.Series:
    stamps = np.arange(len(index))
    numbers = np.concatenate([tracker.follow(chunk, stamps[chunk.span])[1] for chunk in chunks])
    names = np.array([*model.schema.nodes, None], dtype=object)
    return pd.Series(names[numbers], index, dtype=object, name="node")


def _leading(blame: pd.Series) -> list[Any]:
    top = blame.iloc[:_MOST_LEADING]
    return top.index[top >= constants.LEADING_SHARE * top.iloc[0]].tolist()

"""One pass over the rows: the scores, every incident, and the columns that were not scored."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from skstgcl._frontend.decisions import Decisions
from skstgcl.streaming import Incident, Stream

_MOST_DETAILED = 10
_ROWS_PER_UPDATE = 2000
_OF_A_WHOLE_SERVICE = ("silent", "frozen")
_NEGLIGIBLE = 1e-4


@dataclass
class Entry:
    """An incident's line. Only the worst keep ``incident``, which is as large as a row of X."""

    start: pd.Timestamp
    end: pd.Timestamp
    severity: float
    ending: str
    urgency: str
    summary: str
    nodes: list[Any]
    changes: dict[Any, Any]  # by series, or by service if all of it is silent or frozen
    incident: Incident | None
    number: int = 0
    overlaps: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, incident: Incident) -> Self:
        changes = {
            row.Index[0] if row.direction in _OF_A_WHOLE_SERVICE else row.Index: row
            for row in leading_details(incident, len(incident.metrics), 0).itertuples()
        }
        facts = incident.start, incident.end, incident.severity, incident.ending or "ongoing"
        return cls(*facts, incident.urgency, incident.summary, incident.nodes, changes, incident)

    @property
    def rank(self) -> tuple[bool, float]:
        """Pages come before notices, and the more severe first."""
        return self.urgency != "page", -self.severity


@dataclass(frozen=True)
class Findings:
    scores: pd.Series
    entries: list[Entry]  # the pages and then the notices, each in order of their start
    worst: list[Entry]
    unscored: list[Hashable]

    @classmethod
    def of(cls, stream: Stream, X: pd.DataFrame, decisions: Decisions) -> Self:
        """A stream gives every explanation in one pass; ``explain`` takes one for each."""
        scores, unscored = [], dict[Hashable, None]()
        entries: list[Entry] = []
        worst: list[Entry] = []
        for part, found in decisions.replay(stream, X, _ROWS_PER_UPDATE):
            scores.append(part)
            unscored |= dict.fromkeys(stream.unscored)
            found += stream.incidents if stream.n_rows == len(X) else []
            entries += (new := [Entry.of(incident) for incident in found])
            worst = sorted(worst + new, key=lambda entry: entry.rank)
            for entry in worst[_MOST_DETAILED:]:
                entry.incident = None
            del worst[_MOST_DETAILED:]
        entries.sort(key=lambda entry: entry.start)
        _number(entries)
        entries.sort(key=lambda entry: entry.urgency != "page")
        return cls(pd.Series(np.concatenate(scores), X.index), entries, worst, list(unscored))

    @property
    def incidents(self) -> pd.DataFrame:
        columns = ["start", "end", "severity", "nodes", "urgency"]
        rows = [[getattr(entry, name) for name in columns] for entry in self.entries]
        return pd.DataFrame(rows, columns=columns).astype({"severity": float})


def leading_details(incident: Incident, most: int, least_share: float) -> pd.DataFrame:
    """The blamed service's series come first, since its silence is shared out among them."""
    blame, details = incident.explanation.metrics, incident.explanation.details
    (rows,) = np.nonzero(blame.iloc[:most] >= least_share * blame.iloc[0])
    is_leader = blame.index.get_level_values(0) == incident.nodes[0]
    if not is_leader[rows].any():
        rows = np.append(rows, is_leader.argmax())
    leading = details.iloc[rows[np.argsort(~is_leader[rows], kind="stable")]]
    # A level that has decayed towards 0 would be written with a dozen zeros.
    is_zero = leading.expected.abs() < _NEGLIGIBLE * leading.observed.abs()
    return leading.assign(expected=leading.expected.mask(is_zero & (leading.expected.abs() < 1), 0))


def _number(entries: list[Entry]) -> None:
    still_open: list[Entry] = []
    for number, entry in enumerate(entries, start=1):
        still_open = [other for other in still_open if other.end >= entry.start]
        entry.number, entry.overlaps = number, [other.number for other in still_open]
        for other in still_open:
            other.overlaps.append(number)
        still_open.append(entry)

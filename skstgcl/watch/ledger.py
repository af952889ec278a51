"""Each open incident's number and labels, which must hold still for an alert to page once."""

from dataclasses import dataclass, field, replace

import pandas as pd

from skstgcl._frontend.records import incident_as_json
from skstgcl.streaming import Incident

_LEAD_TO_RELABEL = 2.0  # times the blame of the service or metric that is named now


@dataclass(frozen=True)
class Entry:
    id: int
    start: int  # epoch nanoseconds
    service: str
    metric: str


@dataclass(frozen=True)
class Event:
    name: str  # "opened", "blamed" or "closed"
    entry: Entry
    incident: Incident

    def as_json(self) -> str:
        entry = self.entry
        return incident_as_json(self.incident, event=self.name, id=entry.id, service=entry.service)

    def __str__(self) -> str:
        entry, incident = self.entry, self.incident
        outcome = incident.ending or f"severity {incident.severity:.2f}"
        return (
            f"incident {entry.id} {self.name}: {entry.service} {entry.metric}, "
            f"since {incident.start}, {outcome}"
        )


@dataclass
class Ledger:
    entries: list[Entry] = field(default_factory=list)
    n_opened: int = 0
    n_missed: int = 0  # opened and closed within one update, so that no scrape saw them

    def note(self, changes: list[Incident]) -> list[Event]:
        """Take the ``events`` of one update of a stream."""
        events, n_before = [], self.n_opened
        for incident in changes:
            if incident.status == "opened":
                self.n_opened += 1
                entry = Entry(self.n_opened, incident.start.value, *incident.metrics[0])
                entry = _relabelled(replace(entry, service=incident.nodes[0]), incident)
                self.entries.append(entry)
            else:
                (entry, _), *_ = _pairs(self.entries, [incident])
                self.entries.remove(entry)
                self.n_missed += entry.id > n_before
            events.append(Event(incident.status, entry, incident))
        return events

    def relabel(self, ongoing: list[Incident]) -> list[Event]:
        """Follow the blame, once it has clearly moved."""
        events = []
        for entry, incident in self.paired(ongoing):
            self.entries[self.entries.index(entry)] = moved = _relabelled(entry, incident)
            if moved != entry:
                events.append(Event("blamed", moved, incident))
        return events

    def paired(self, ongoing: list[Incident]) -> list[tuple[Entry, Incident]]:
        return sorted(_pairs(self.entries, ongoing), key=lambda pair: pair[0].id)


def _pairs(entries: list[Entry], incidents: list[Incident]) -> list[tuple[Entry, Incident]]:
    """By their start. Those that start in one row go by the blame on the service that is named."""
    candidates = [(e, i) for e in entries for i in incidents if e.start == i.start.value]
    candidates.sort(key=lambda pair: -pair[1].explanation.nodes.get(pair[0].service, 0))
    pairs: list[tuple[Entry, Incident]] = []
    for entry, incident in candidates:
        if not any(entry is e or incident is i for e, i in pairs):
            pairs.append((entry, incident))
    return pairs


def _relabelled(entry: Entry, incident: Incident) -> Entry:
    explanation = incident.explanation
    service = _leader(explanation.nodes, entry.service)
    metrics = explanation.metrics[explanation.metrics.index.get_level_values(0) == service]
    metric = _leader(metrics.droplevel(0), entry.metric if service == entry.service else None)
    return replace(entry, service=service, metric=metric)


def _leader(blame: pd.Series, named: str | None) -> str:
    stays = named in blame.index and _LEAD_TO_RELABEL * blame[named] >= blame.iloc[0]
    return named if stays else blame.index[0]  # type: ignore[return-value]

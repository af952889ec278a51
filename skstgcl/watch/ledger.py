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
    urgency: str = "page"  # or "notice", which may become a page


@dataclass(frozen=True)
class Event:
    name: str  # "opened", "escalated", "blamed" or "closed"
    time: pd.Timestamp  # of the row in which it happened
    entry: Entry
    incident: Incident

    @property
    def is_paging(self) -> bool:
        """Whether the incident becomes a page with it."""
        return self.name in ("opened", "escalated") and self.entry.urgency == "page"

    def as_json(self) -> str:
        entry = self.entry
        named = {"id": entry.id, "service": entry.service}
        return incident_as_json(self.incident, event=self.name, time=self.time.isoformat(), **named)

    def __str__(self) -> str:
        entry, incident = self.entry, self.incident
        outcome = incident.ending or f"severity {incident.severity:.2f}"
        return (
            f"incident {entry.id} {self.name}: {entry.service} {entry.metric}, "
            f"a {entry.urgency}, {outcome}. {incident.summary}"
        )


@dataclass
class Ledger:
    entries: list[Entry] = field(default_factory=list)
    n_opened: int = 0
    n_missed: int = 0  # pages that were over before any scrape could see them

    def note(self, changes: list[Incident], time: pd.Timestamp) -> list[Event]:
        """Take the ``events`` of one update of a stream."""
        events = []
        for incident in changes:
            if incident.status == "opened":
                self.n_opened += 1
                self.entries.append(entry := _new_entry(self.n_opened, incident))
                events.append(Event("opened", time, entry, incident))
            elif incident.status == "closed":
                (entry, _), *_ = _pairs(self.entries, [incident])
                self.entries.remove(entry)
                events.append(Event("closed", time, entry, incident))
            else:
                events += self.relabel([incident], time)
        return events

    def relabel(self, ongoing: list[Incident], time: pd.Timestamp) -> list[Event]:
        """Follow a notice that has become a page, and the blame once it has clearly moved."""
        events = []
        for entry, incident in self.paired(ongoing):
            if entry.urgency == "notice" and incident.urgency == "page":
                name, moved = "escalated", _new_entry(entry.id, incident)
            else:
                name, moved = "blamed", _relabelled(entry, incident)
            if moved != entry:
                self.entries[self.entries.index(entry)] = moved
                events.append(Event(name, time, moved, incident))
        return events

    def start_over(
        self, old: list[Incident], new: list[Incident], ending: str, time: pd.Timestamp
    ) -> list[Event]:
        """For a stream that cannot take over. An incident goes on if both blame one service."""
        events, new = [], list(new)
        for entry, incident in self.paired(old):
            if heir := next((i for i in new if i.nodes[0] == entry.service), None):
                new = [other for other in new if other is not heir]
                self.entries[self.entries.index(entry)] = replace(entry, start=heir.start.value)
            else:
                self.entries.remove(entry)
                closed = replace(incident, status="closed", ending=ending)  # type: ignore[arg-type]
                events.append(Event("closed", time, entry, closed))
        return events + self.note([replace(incident, status="opened") for incident in new], time)

    def count_missed(self, events: list[Event]) -> None:
        """``events`` are all that have happened since a scrape could last see the entries."""
        paged = {event.entry.id for event in events if event.is_paging}
        self.n_missed += len(paged - {entry.id for entry in self.entries})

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


def _new_entry(number: int, incident: Incident) -> Entry:
    (_, metric), service = incident.metrics[0], incident.nodes[0]
    entry = Entry(number, incident.start.value, service, metric, incident.urgency)
    return _relabelled(entry, incident)


def _relabelled(entry: Entry, incident: Incident) -> Entry:
    explanation = incident.explanation
    service = _leader(explanation.nodes, entry.service)
    metrics = explanation.metrics[explanation.metrics.index.get_level_values(0) == service]
    metric = _leader(metrics.droplevel(0), entry.metric if service == entry.service else None)
    return replace(entry, service=service, metric=metric)


def _leader(blame: pd.Series, named: str | None) -> str:
    stays = named in blame.index and _LEAD_TO_RELABEL * blame[named] >= blame.iloc[0]
    return named if stays else blame.index[0]  # type: ignore[return-value]

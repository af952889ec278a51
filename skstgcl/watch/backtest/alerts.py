"""What a replay's events would have meant for those on call."""

from dataclasses import dataclass, field

import pandas as pd

from skstgcl.watch.ledger import Event


@dataclass
class Alert:
    """One incident. Its service and metric are those that the page, or else the notice, named."""

    id: int
    start: pd.Timestamp
    opened: pd.Timestamp
    service: str
    metric: str
    paged: pd.Timestamp | None = None
    closed: pd.Timestamp | None = None
    ending: str | None = None
    headline: str = ""
    blamed_later: list[str] = field(default_factory=list)  # each is a page of its own

    @property
    def urgency(self) -> str:
        return "notice" if self.paged is None else "page"

    @property
    def time(self) -> pd.Timestamp:
        return self.paged or self.opened

    @property
    def services(self) -> list[str]:
        return [self.service, *self.blamed_later]


def alerts_of(events: list[Event], delay: pd.Timedelta) -> list[Alert]:
    """In the order of their times, which are ``delay`` after the rows that set them off."""
    alerts: dict[int, Alert] = {}
    for event in events:
        entry, time = event.entry, event.time + delay
        new = Alert(entry.id, event.incident.start, time, entry.service, entry.metric)
        alert = alerts.setdefault(entry.id, new)
        if alert.paged is None:
            alert.service, alert.metric = entry.service, entry.metric
            alert.headline = event.incident.headline
        elif entry.service not in alert.services:
            alert.blamed_later.append(entry.service)
        if event.is_paging:
            alert.paged = time
        if event.name == "closed":
            alert.closed, alert.ending = time, event.incident.ending
    return sorted(alerts.values(), key=lambda alert: (alert.time, alert.id))

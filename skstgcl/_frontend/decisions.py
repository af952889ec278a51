"""What people have told a watcher, and a stream that goes over past rows as if it were told too."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from skstgcl.streaming import Incident, Stream

_ROWS_TO_SHOW = 32  # in which a change that is older than the rows opens its incident
_AS_FAR = 1.5  # times the change that was accepted


@dataclass(frozen=True)
class Accepted:
    time: int  # epoch nanoseconds
    changes: list[dict[str, Any]]  # the incident's, each with its series

    @classmethod
    def of(cls, incident: Incident, time: pd.Timestamp) -> Self:
        pairs = zip(incident.metrics, incident.changes, strict=True)
        return cls(time.value, [c | {"series": s} for s, c in pairs])

    def is_about(self, incident: Incident) -> bool:
        """Whether the incident leads with one of its changes, and goes not much further."""
        series, now = incident.metrics[0], incident.changes[0]
        for then in self.changes:
            if then["series"][0] != series[0] or then["direction"] != now["direction"]:
                continue
            if now["direction"] not in ("up", "down"):
                return True
            if then["series"] == series and _is_as_far(now, then):
                return True
        return False


@dataclass(frozen=True)
class Planned:
    start: int  # epoch nanoseconds
    end: int
    services: list[str] | None


@dataclass(frozen=True)
class Decisions:
    """A watcher's copy of its model carries them as ``decisions_``, in plain form."""

    accepted: list[Accepted] = field(default_factory=list)
    planned: list[Planned] = field(default_factory=list)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        accepted = [Accepted(**fields) for fields in plain.get("accepted", [])]
        return cls(accepted, [Planned(**fields) for fields in plain.get("planned", [])])

    @classmethod
    def of(cls, detector: Any) -> Self:
        return cls.from_plain(getattr(detector, "decisions_", {}))

    def as_plain(self) -> dict[str, Any]:
        return asdict(self)

    def since(self, time: pd.Timestamp) -> Self:
        accepted = [each for each in self.accepted if each.time >= time.value]
        return type(self)(accepted, [each for each in self.planned if each.end >= time.value])

    def windows(self, nodes: pd.Index) -> list[tuple[Any, ...]]:
        """As ``maintenance`` takes them, without the services that a model does not know."""
        windows = [
            (
                *(pd.Timestamp(edge, tz="UTC") for edge in (each.start, each.end)),
                each.services and [name for name in each.services if name in nodes],
            )
            for each in self.planned
        ]
        return [window for window in windows if window[2] != []]

    def stream(self, detector: Any, **options: Any) -> Stream:
        """The detector's, with these windows beside any in ``options``."""
        stream = detector.stream(**options)
        for window in self.windows(detector.nodes_):
            stream.plan_maintenance(*window)
        return stream

    def replay(
        self, stream: Stream, X: pd.DataFrame, most_rows: int
    ) -> Iterator[tuple[np.ndarray, list[Incident]]]:
        """Give each update's scores, and the incidents that closed in it or were accepted then.

        What was accepted before ``X`` begins opens again in its first rows, and is left out.
        """
        times = X.index.as_unit("ns").asi8
        earlier = [each for each in self.accepted if each.time < times[0]]
        within = [each for each in self.accepted if times[0] <= each.time <= times[-1]]
        due = [(int(times.searchsorted(each.time, "right")), each) for each in within]
        stops = {*range(most_rows, len(X), most_rows), len(X), *(stop for stop, _ in due)}
        n_early = min(_ROWS_TO_SHOW, len(X)) if earlier else 0
        first = 0
        for stop in sorted(stops | {*range(1, n_early + 1)}):
            scores = stream.update(X.iloc[first:stop])
            closed = [event for event in stream.events if event.status == "closed"]
            now = [each for row, each in due if row == stop]
            for incident in stream.incidents if now or stop <= n_early else []:
                if stop <= n_early and any(each.is_about(incident) for each in earlier):
                    stream.accept(incident)
                elif any(each.is_about(incident) for each in now):
                    stream.accept(incident)
                    closed += stream.events
            first = stop
            yield scores, closed


def _is_as_far(now: dict[str, Any], then: dict[str, Any]) -> bool:
    """By difference or by ratio, since what is expected moves with the time of day."""
    (seen, usual), (was, was_usual) = ((c["observed"], c["expected"]) for c in (now, then))
    if abs(seen - usual) <= _AS_FAR * abs(was - was_usual):
        return True
    if min(seen, usual, was, was_usual) <= 0:
        return False
    return bool(abs(np.log(seen / usual)) <= abs(np.log(was / was_usual)) + np.log(_AS_FAR))

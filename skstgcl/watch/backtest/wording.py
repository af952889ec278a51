"""A backtest's findings in words, for the terminal and the page alike."""

from dataclasses import dataclass

import pandas as pd

from skstgcl.watch.backtest.alerts import Alert
from skstgcl.watch.backtest.known import Verdict
from skstgcl.watch.backtest.replay import Replay

_WEEK = pd.Timedelta(weeks=1)


@dataclass(frozen=True)
class Findings:
    replay: Replay
    alerts: list[Alert]
    verdicts: list[Verdict] | None  # None without a file of known incidents
    zone: str

    def of(self, urgency: str) -> list[Alert]:
        return [alert for alert in self.alerts if alert.urgency == urgency]

    def when(self, time: pd.Timestamp) -> str:
        return f"{time.tz_convert(self.zone):%Y-%m-%d %H:%M:%S}"

    def headlines(self) -> list[str]:
        replay, pages = self.replay, self.of("page")
        start, span = replay.fits[0], replay.end - replay.fits[0]
        rate = f", or {len(pages) / (span / _WEEK):.1f} a week," if span >= _WEEK else ""
        lines = [
            f"{_count(len(pages), 'page')}{rate} and {_count(len(self.of('notice')), 'notice')} "
            f"from {self.when(start)} to {self.when(replay.end)} ({self.zone}), for "
            f"{_count(len(replay.services), 'service')} and with {_count(len(replay.fits), 'fit')}."
        ]
        if self.verdicts is not None:
            replayed = [v for v in self.verdicts if v.outcome != "not replayed"]
            delays = pd.Series([v.delay for v in replayed if v.outcome == "paged"])
            late = f", after a median of {duration(delays.median())}" if len(delays) else ""
            explained = {alert.id for verdict in replayed for alert in verdict.alerts}
            n_other = sum(page.id not in explained for page in pages)
            lines.append(
                f"It paged for {len(delays)} of {_count(len(replayed), 'known incident')}{late}. "
                f"{_count(n_other, 'page')} matched no known incident."
            )
        return lines

    def alert_cells(self, alert: Alert) -> dict[str, str]:
        notes = []
        if alert.paged and alert.paged > alert.opened:
            notes.append(f"a notice for {duration(alert.paged - alert.opened)} before")
        if alert.blamed_later:
            notes.append(f"later blames {', '.join(alert.blamed_later)}")
        if alert.ending == "new normal":
            notes.append("became the new normal")
        return {
            "id": str(alert.id),
            "time": self.when(alert.time),
            "open for": duration(alert.closed - alert.time) if alert.closed else "to the end",
            "service": alert.service,
            "what": "; ".join([alert.headline.removeprefix(f"{alert.service}: "), *notes]),
        }

    def verdict_cells(self, verdict: Verdict) -> dict[str, str]:
        known, alert = verdict.known, next(iter(verdict.alerts), None)
        return {
            "start": self.when(known.start),
            "incident": ": ".join(filter(None, [known.service, known.name])),
            "outcome": verdict.outcome,
            "delay": duration(verdict.delay) if alert else "",
            "blamed": ", ".join(alert.services) if alert else "",
            "id": str(alert.id) if alert else "",
        }

    def as_text(self) -> str:
        tables = {
            "Pages": [self.alert_cells(alert) for alert in self.of("page")],
            "Notices": [self.alert_cells(alert) for alert in self.of("notice")],
            "Known incidents": [self.verdict_cells(verdict) for verdict in self.verdicts or []],
        }
        parts = [f"{title}\n{_aligned(rows)}" for title, rows in tables.items() if rows]
        return "\n\n".join([*parts, "\n".join(self.headlines())])


def duration(span: pd.Timedelta) -> str:
    seconds = span.total_seconds()
    units = [("days", 86_400, 2), ("h", 3600, 2), ("min", 60, 1)]
    unit, size = next(((u, s) for u, s, least in units if abs(seconds) >= least * s), ("s", 1))
    return f"{round(seconds / size, 1):g} {unit}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def _aligned(rows: list[dict[str, str]]) -> str:
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
    )

"""The incidents that a team knows of, against the alerts of a replay."""

import csv
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from skstgcl.watch.backtest.alerts import Alert

LEEWAY = pd.Timedelta(minutes=15)
"""An alert this long before or after an incident still counts, since its times are rough."""


@dataclass(frozen=True)
class Known:
    start: pd.Timestamp
    end: pd.Timestamp
    service: str  # or empty
    name: str  # or empty


@dataclass(frozen=True)
class Verdict:
    known: Known
    outcome: str  # "paged", "noticed", "missed" or "not replayed"
    alerts: list[Alert]  # all in its time, the one that counts first

    @property
    def delay(self) -> pd.Timedelta:
        return self.alerts[0].time - self.known.start


def read_known(path: Path, zone: str) -> list[Known]:
    """``zone`` is that of times which carry none."""
    try:
        table = pd.read_csv(path, sep=None, engine="python", dtype=str, encoding="utf-8-sig")
        table = table.rename(columns=lambda name: name.strip().lower()).dropna(how="all")
        table = table.fillna("").map(str.strip)
        spans = table[["start", "end"]].to_numpy()
    except ValueError, KeyError, csv.Error:
        raise ValueError(f"{path} must be a CSV with the columns start and end.") from None
    known, words = [], table.reindex(columns=["service", "name"], fill_value="").to_numpy()
    for line, span, (service, name) in zip(table.index + 2, spans, words, strict=True):
        try:
            start, end = instant(span[0], zone), instant(span[1], zone, is_end=True)
        except ValueError as error:
            raise ValueError(f"{path}, line {line}: {error}") from None
        if end < start:
            raise ValueError(f"{path}, line {line}: The end lies before the start.")
        known.append(Known(start, end, service, name))
    return known


def instant(text: str, zone: str, is_end: bool = False) -> pd.Timestamp:
    """As an end, a date stands for the last moment of its day."""
    try:
        time = pd.to_datetime(text, format="ISO8601")
    except ValueError:
        time = pd.NaT
    if time is pd.NaT:
        raise ValueError(f"{text!r} is no time. Write it like 2026-01-31 or 2026-01-31T14:30.")
    if is_end and ":" not in text and time == time.normalize():
        time += pd.Timedelta(days=1) - pd.Timedelta(microseconds=1)
    if time.tz is None:
        return time.tz_localize(zone, ambiguous=not is_end, nonexistent="shift_forward")
    return time.tz_convert(zone)


def judge(known: Known, alerts: list[Alert], start: pd.Timestamp, end: pd.Timestamp) -> Verdict:
    """``start`` and ``end`` are those of the replay. An alert for the named service comes first."""
    if known.end < start or known.start > end:
        return Verdict(known, "not replayed", [])
    within = [
        alert
        for alert in alerts
        if known.start - LEEWAY <= alert.time <= known.end + LEEWAY
        and (alert.closed is None or alert.closed >= known.start)
    ]
    within.sort(key=lambda a: (a.paged is None, known.service not in a.services, a.time))
    outcome = "missed" if not within else "paged" if within[0].paged else "noticed"
    return Verdict(known, outcome, within)

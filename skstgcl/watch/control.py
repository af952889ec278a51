"""The side of the commands that talk to a watcher."""

import re
from typing import Any

import pandas as pd

from skstgcl._frontend.decisions import Planned
from skstgcl._incidents.windows import instant, listed
from skstgcl.watch import inbox
from skstgcl.watch.config import Config
from skstgcl.watch.ledger import Entry
from skstgcl.watch.state import Folder

_ANSWER_SECONDS = 60
_DURATION = re.compile(r"(\d+(\.\d+)? ?(s|min|m|h|D))+")


def accept(config: Config, name: str) -> str:
    entry = open_incident(config, name)
    title = f"incident {entry.id} ({entry.service})"
    delay = ask(config, "accept", f"accept {title}", id=entry.id)
    return delay or f"accepted {title} as the new normal"


def plan_maintenance(
    config: Config, start: str | None, end: str, services: list[str], now: pd.Timestamp
) -> str:
    """``end`` is a time, or a duration from the start, which by default is ``now``."""
    zone = config.reading.get("timezone", "UTC")
    first = now.floor("s").value if start is None else instant(start, zone)
    if _DURATION.fullmatch(end):
        last = first + pd.Timedelta(end).value
    else:
        last = instant(end, zone, is_end=True)
    window = Planned(first, last, services or None)
    if last <= first:
        raise ValueError(f"The window must end after it starts: {_in_words(window, config)}.")
    if state := Folder(config.state).load():
        listed([(first, last, window.services)], state.detector.nodes_)
    title = f"maintenance of {_in_words(window, config)}"
    return ask(config, "plan_maintenance", f"plan {title}", **vars(window)) or f"planned {title}"


def end_maintenance(config: Config, services: list[str], now: pd.Timestamp) -> str:
    title = f"the maintenance of {', '.join(services) or 'all services'}"
    delay = ask(config, "end_maintenance", f"end {title}", time=now.value, services=services)
    return delay or f"ended {title}"


def list_maintenance(config: Config, now: pd.Timestamp) -> str:
    state = Folder(config.state).load()
    windows = state.decisions.since(now).planned if state else []
    return "\n".join(_in_words(each, config) for each in windows) or "No maintenance is planned."


def _in_words(window: Planned, config: Config) -> str:
    zone = config.reading.get("timezone", "UTC")
    start, end = (pd.Timestamp(edge, tz=zone) for edge in (window.start, window.end))
    services = ", ".join(window.services or ["all services"])
    return f"{services} from {start:%Y-%m-%d %H:%M:%S} to {end:%Y-%m-%d %H:%M:%S %Z}"


def open_incident(config: Config, name: str) -> Entry:
    """The one with this id, or that blames this service."""
    entries = state.ledger.entries if (state := Folder(config.state).load()) else []
    chosen = [e for e in entries if e.service == name] or [e for e in entries if str(e.id) == name]
    if len(chosen) != 1:
        names = ", ".join(f"{e.id} ({e.service} {e.metric})" for e in chosen or entries)
        if chosen:
            raise ValueError(f"Several incidents blame {name!r}. Pass the id of one: {names}.")
        raise ValueError(f"No open incident blames {name!r}. Open now: {names or 'none'}.")
    return chosen[0]


def ask(config: Config, command: str, in_words: str, **arguments: Any) -> str | None:
    """None once the watcher has done and saved it, or else why that has to wait."""
    request = inbox.send(config.state, command, **arguments)
    try:
        with Folder(config.state).locked():
            return f"No watcher is running. It will {in_words} when it starts."
    except BlockingIOError:
        if inbox.is_answered(request, _ANSWER_SECONDS):
            return None
    return f"The watcher is busy. It will {in_words} when it has finished."

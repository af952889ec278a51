"""The side of the commands that talk to a watcher."""

from typing import Any

from skstgcl.watch import inbox
from skstgcl.watch.config import Config
from skstgcl.watch.ledger import Entry
from skstgcl.watch.state import Folder

_ANSWER_SECONDS = 60


def accept(config: Config, name: str) -> str:
    entry = open_incident(config, name)
    title = f"incident {entry.id} ({entry.service})"
    delay = ask(config, "accept", f"accept {title}", id=entry.id)
    return delay or f"accepted {title} as the new normal"


def open_incident(config: Config, name: str) -> Entry:
    """The one with this id, or that blames this service."""
    entries = state.ledger.entries if (state := Folder(config.state).load()) else []
    chosen = [e for e in entries if e.service == name] or [e for e in entries if str(e.id) == name]
    if len(chosen) != 1:
        listed = ", ".join(f"{e.id} ({e.service} {e.metric})" for e in chosen or entries)
        if chosen:
            raise ValueError(f"Several incidents blame {name!r}. Pass the id of one: {listed}.")
        raise ValueError(f"No open incident blames {name!r}. Open now: {listed or 'none'}.")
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

"""What a watcher does for each request in its inbox."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace

from skstgcl._frontend.decisions import Accepted, Planned
from skstgcl.watch import planned
from skstgcl.watch.inbox import Request
from skstgcl.watch.ledger import Event
from skstgcl.watch.state import State


def accept(state: State, id: int) -> list[Event]:
    for entry, incident in state.ledger.paired(state.stream.incidents):
        if entry.id == id:
            state.stream.accept(incident)
            accepted = [*state.decisions.accepted, Accepted.of(incident, state.stream.last_time)]
            state.decisions = replace(state.decisions, accepted=accepted)
            return state.ledger.note(state.stream.events, state.stream.last_time)
    raise ValueError(f"Incident {id} is no longer open.")


def plan_maintenance(state: State, start: int, end: int, services: list[str] | None) -> list[Event]:
    """Times are epoch nanoseconds."""
    return _with_windows(state, [*state.decisions.planned, Planned(start, end, services)])


def end_maintenance(state: State, time: int, services: list[str] | None) -> list[Event]:
    """Cut short at ``time`` the windows that name these services, or else all windows."""
    windows = []
    for window in state.decisions.planned:
        ended = window.services and [n for n in window.services if n in (services or [n])]
        if window.end <= time or (services and not ended):
            windows.append(window)
            continue
        if window.start <= time:
            windows.append(Planned(window.start, time, ended))
        if rest := [name for name in window.services or [] if name not in (ended or [])]:
            windows.append(replace(window, services=rest))
    if windows == state.decisions.planned:
        whose = f" that names {', '.join(services)}" if services else ""
        raise ValueError(f"There is no maintenance window{whose}, now or later.")
    return _with_windows(state, windows)


def _with_windows(state: State, windows: list[Planned]) -> list[Event]:
    state.decisions = replace(state.decisions, planned=windows)
    planned.apply(state.decisions, state.stream)
    return []


def save(state: State) -> list[Event]:
    """Every request ends in a save, and a verdict needs the open incidents as they are now."""
    return []


COMMANDS: dict[str, Callable[..., list[Event]]] = {
    "accept": accept,
    "plan_maintenance": plan_maintenance,
    "end_maintenance": end_maintenance,
    "save": save,
}
"""Each changes a state and returns the events, or refuses with a ``ValueError``."""


def carried_out(request: Request, state: State) -> tuple[State, list[Event]]:
    """``state`` itself stays as it is, in case the new one cannot be saved."""
    twin = replace(state, stream=copy.copy(state.stream), ledger=copy.deepcopy(state.ledger))
    try:
        command = COMMANDS[request.command]
        inspect.signature(command).bind(twin, **request.arguments)
    except KeyError, TypeError:
        raise ValueError("This watcher does not know the request. Upgrade it.") from None
    return twin, command(twin, **request.arguments)

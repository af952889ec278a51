"""What a watcher does for each request in its inbox."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace

from skstgcl.watch.inbox import Request
from skstgcl.watch.ledger import Event
from skstgcl.watch.state import State


def accept(state: State, id: int) -> list[Event]:
    for entry, incident in state.ledger.paired(state.stream.incidents):
        if entry.id == id:
            state.stream.accept(incident)
            return state.ledger.note(state.stream.events, state.stream.last_time)
    raise ValueError(f"Incident {id} is no longer open.")


COMMANDS: dict[str, Callable[..., list[Event]]] = {"accept": accept}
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

"""Giving a verdict on one of a watcher's incidents, open or closed."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from skstgcl._validation.table import list_some
from skstgcl.feedback._file import signature_from_plain
from skstgcl.feedback._signature import Signature
from skstgcl.feedback._verdict import Kind
from skstgcl.watch import control, verdicts
from skstgcl.watch.config import Config
from skstgcl.watch.state import Folder, State


class _Judged(NamedTuple):
    id: int
    service: str
    signature: Signature
    is_open: bool


def judge(config: Config, name: str, kind: Kind, culprits: Sequence[str], note: str) -> str:
    """It replaces an earlier verdict on the same incident."""
    state = _latest_state(config)
    found = _find(config, state, name)
    services = state.detector.nodes_.tolist()
    if unknown := [c for c in culprits if c not in (*services, found.service)]:
        raise ValueError(f"There is no service {unknown[0]!r}. There are {list_some(services)}.")
    blamed = tuple(dict.fromkeys(culprits or [found.service])) if kind == "confirmed" else ()

    with verdicts.editing(verdicts.path_in(config.state)) as feedback:
        same = found.id, found.signature.start
        earlier = [
            v.id for v in feedback._index.verdicts if (v.incident, v.signature.start) == same
        ]
        for number in earlier:
            feedback.remove(number)
        number = feedback._give(kind, found.signature, blamed, note, found.id)

    said = f"{kind} incident {found.id} ({found.service}) as verdict {number}"
    said += f", in place of verdict {earlier[-1]}" if earlier else ""
    said += f", with {', '.join(blamed)} to blame" if blamed else ""
    if kind == "dismissed" and found.is_open:
        said += ". It stays open, and the verdict covers it only as far as it has come"
    if kind == "dismissed" and found.signature.has_dead_service:
        said += ". It shows a dead service, which pages whatever was dismissed"
    return said


def _latest_state(config: Config) -> State:
    """Between events a watcher saves only now and then."""
    state = Folder(config.state).load()
    if state and state.ledger.entries:
        control.ask(config, "save", "save its state")
        state = Folder(config.state).load()
    if state is None:
        raise ValueError(f"No watcher has run on {config.state} yet, so there is no incident.")
    return state


def _find(config: Config, state: State, name: str) -> _Judged:
    """By its id, or by the service that an open one blames."""
    number = int(name) if name.isdecimal() else control.open_incident(config, name).id
    for entry, incident in state.ledger.paired(state.stream.incidents):
        if entry.id == number:
            return _Judged(number, entry.service, Signature.of(incident.explanation), True)
    if not 0 < number <= state.ledger.n_opened:
        raise ValueError(f"There is no incident {number}. So far {state.ledger.n_opened} opened.")
    if closings := list(_closings(config, state, number)):
        return closings[-1]  # the ids begin anew when the state is removed
    raise ValueError(f"The journal in {config.state} no longer says what incident {number} showed.")


def _closings(config: Config, state: State, number: int) -> Iterator[_Judged]:
    journal = config.state / "incidents.jsonl"
    lines = journal.read_text("utf-8", "replace").splitlines() if journal.exists() else []
    for line in lines + state.unlogged:
        with suppress(ValueError, TypeError, KeyError):  # another event, or a line cut short
            if (record := json.loads(line))["id"] == number:
                signature = signature_from_plain(record["signature"])
                yield _Judged(number, record["service"], signature, False)

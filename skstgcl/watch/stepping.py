"""Scoring many rows at once, with the events that scoring them one by one would give."""

import copy

import pandas as pd

from skstgcl.watch.ledger import Event
from skstgcl.watch.state import State


def advance(state: State, frame: pd.DataFrame) -> list[Event]:
    """A twin of the stream tries a block of rows, and takes its place if nothing happens in them.

    While a page is open each row counts, since the blame may move in any of them.
    """
    events: list[Event] = []
    ledger, row, size = state.ledger, 0, len(frame)
    while row < len(frame):
        if any(entry.urgency == "page" for entry in ledger.entries):
            size = 1
        block, twin = frame[row : row + size], copy.copy(state.stream)
        twin.update(block)
        if (changes := twin.events) and len(block) > 1:
            size = len(block) // 2
            continue
        state.stream, row, size = twin, row + len(block), 2 * len(block)
        events += ledger.note(changes, twin.last_time)
        events += ledger.relabel(twin.incidents, twin.last_time)
    return events

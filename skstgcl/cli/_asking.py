"""``why``: what held a page back."""

from collections import deque
from pathlib import Path
from typing import Any

import pandas as pd

from skstgcl._frontend.decisions import Decisions
from skstgcl._validation.spans import require_rows
from skstgcl.cli._imports import import_network
from skstgcl.cli._reading import read_maintenance, read_rows, source_of
from skstgcl.cli._storage import load_model

_CONTEXT = pd.Timedelta(hours=6)  # that a server gives before the span


def why(
    model: Path,
    file: Path,
    service: str,
    since: str,
    until: str | None,
    maintenance: Path | None,
    device: str | None,
    joining: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    start, end = _time(since), None if until is None else _time(until)
    source, detector = source_of(file, reading), load_model(model, device)
    joining = (source.config.incidents if source else {}) | joining
    if source:
        reading = {"start": start - min(_CONTEXT, source.config.history), "end": end} | reading
    frame, decisions = read_rows(file, source, reading, detector), Decisions.of(detector)
    span = require_rows(frame.index, since, until)
    stream = decisions.stream(detector, maintenance=read_maintenance(maintenance), **joining)
    import_network()
    if span.start:
        deque(decisions.replay(stream, frame.iloc[: span.start], span.start), maxlen=0)
    earlier = [each for each in decisions.accepted if each.time < frame.index[span.start].value]
    accepted = [change["series"] for each in earlier for change in each.changes]
    print(stream._why_no_page(frame.iloc[span], service, accepted))


def _time(text: str) -> pd.Timestamp:
    try:
        if (time := pd.Timestamp(text)) is not pd.NaT:
            return time
    except ValueError:
        pass
    raise ValueError(f"{text!r} is no time. Write one such as '2026-01-08 22:00'.")

"""``score``: one stream, which a state file carries from run to run."""

import hashlib
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from skstgcl._frontend import files
from skstgcl._frontend.records import incident_as_json
from skstgcl.cli._formats import SCORE_HEADER, scores_as_csv
from skstgcl.cli._imports import import_network
from skstgcl.cli._reading import read_maintenance, read_rows, source_of
from skstgcl.cli._storage import check_output, load_model, load_verdicts
from skstgcl.streaming import Stream


def score(
    model: Path,
    file: Path,
    incidents: bool,
    state: Path | None,
    device: str | None,
    joining: dict[str, Any],
    reading: dict[str, Any],
    maintenance: Path | None,
    verdicts: Path | None,
) -> None:
    source = source_of(file, reading)
    detector = load_model(model, device)
    joining = (source.config.incidents if source else {}) | joining
    windows, feedback = read_maintenance(maintenance), load_verdicts(verdicts)
    stream = detector.stream(maintenance=windows, feedback=feedback, **joining)
    if state is None:
        _print(stream, read_rows(file, source, reading, detector), incidents)
        return

    check_output(state, model, file, verdicts)
    refusal = f"Another run is using {state}."
    with files.locked(state.with_name(f"{state.name}.lock"), refusal):
        saved = files.load_state(state, "score")
        origin = hashlib.sha256(model.read_bytes()).hexdigest(), joining
        last_time = saved["stream"].last_time if saved else None
        if source and saved:
            source.has_scraped = saved["has_scraped"]
        frame = read_rows(file, source, reading, detector, last_time)
        if saved:
            is_new = frame.index > last_time
            if saved["origin"] == origin:
                stream = saved["stream"]
            else:
                _take_over(stream, saved["stream"], frame[~is_new], state)
            stream.maintenance, stream.feedback, frame = windows, feedback, frame[is_new]
        # Printed first: a run that dies between the two repeats its rows, and loses none.
        _print(stream, frame, incidents)
        sys.stdout.flush()
        has_scraped = bool(source and source.has_scraped)
        files.save_state(
            state, "score", {"origin": origin, "stream": stream, "has_scraped": has_scraped}
        )


def _take_over(stream: Stream, previous: Stream, scored: pd.DataFrame, state: Path) -> None:
    advice = f"The model or an option has changed since {state} was saved."
    if previous.last_time not in scored.index:
        raise ValueError(
            f"{advice} Include the rows up to {previous.last_time}, so that open incidents can be "
            "carried over, or remove that file."
        )
    stream.update(scored)
    try:
        stream.take_over(previous)
    except ValueError as error:
        raise ValueError(f"{advice} {error} Remove that file to start afresh.") from None


def _print(stream: Stream, frame: pd.DataFrame, as_incidents: bool) -> None:
    text, closed = SCORE_HEADER, []
    if len(frame):
        import_network()
        text += scores_as_csv(stream.update(frame), stream.offset, stream.leading_nodes)
        if as_incidents:
            closed = [event for event in stream.events if event.status == "closed"]
    if as_incidents:
        found = sorted(closed + stream.incidents, key=lambda incident: incident.start)
        text = "".join(map(incident_as_json, found))
    # Line by line, since one large write does not notice that a pipe was closed.
    sys.stdout.buffer.writelines(text.encode().splitlines(keepends=True))

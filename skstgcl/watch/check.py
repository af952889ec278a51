"""``--check``: what the queries find, and what stands in the way of a good model."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from skstgcl._frontend.summary import summarize
from skstgcl._validation.kinds import kind_of
from skstgcl._validation.table import list_some
from skstgcl.io._server import Unreachable
from skstgcl.watch import mismatches
from skstgcl.watch.source import Source

_ROWS = 60
_ENOUGH_HISTORY = pd.Timedelta(days=2)


@dataclass
class Findings:
    summary: str = ""
    faults: list[str] = field(default_factory=list)  # that would leave a watcher blind
    remarks: list[str] = field(default_factory=list)


def check(source: Source, now: pd.Timestamp) -> Findings:
    """Each query runs alone, so that one that fails hides no other."""
    config, findings, frames = source.config, Findings(), {}
    end, kinds = source.newest(now), config.model.get("metric_kinds", "auto")
    times = pd.date_range(end=end, periods=_ROWS, freq=config.step)
    overrides = {} if kinds == "auto" else kinds
    with warnings.catch_warnings(record=True, action="always") as caught:
        for name in config.queries:
            try:
                frames[name] = source.found(times, only=name)
            except Unreachable:
                raise
            except (OSError, ValueError) as error:
                findings.faults.append(f"queries.{name}: {error}")
        for name, frame in frames.items():
            kind, is_optional = kind_of(name, overrides), name in config.may_be_empty
            findings.remarks += _remarks_on_query(name, frame, kind, is_optional)
        if frames:
            findings.remarks += mismatches.of_presets(source, end)
        if found := {name: frame for name, frame in frames.items() if frame.size}:
            table = _joined(list(found.values()))
            findings.summary = summarize(table, kinds)
            _check_system(source, list(found), table, end, findings)
        elif not findings.faults:
            findings.faults.append(f"No query finds a series in the last {_ROWS} steps.")
    findings.remarks += [str(warning.message) for warning in caught]
    return findings


def _remarks_on_query(
    name: str, frame: pd.DataFrame, kind: str, is_optional: bool
) -> Iterator[str]:
    if frame.empty:
        meaning = "It will count as down, unless may_be_empty names it."
        if is_optional:
            meaning = f"That is usual{' until the first error' * (kind == 'errors')}."
        yield f"queries.{name} finds no series. {meaning}"
        return
    if not is_optional and (gappy := mismatches.with_holes(frame)):
        yield (
            f"queries.{name} has many gaps for {list_some(gappy)}. A rate's window must hold two "
            "scrapes, so make it at least twice the scrape interval."
        )
    if kind == "unknown":
        yield (
            f"queries.{name} is of unknown kind, so it alarms in both directions. Rename it, or "
            "give its kind in model.metric_kinds."
        )


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    table, readings = pd.concat(frames, axis=1, sort=True), [f.attrs["reading"] for f in frames]
    counters = [name for reading in readings for name in reading["options"]["counters"]]
    table.attrs["reading"] = readings[0] | {
        "options": readings[0]["options"] | {"counters": counters},
        "n_replicas": sum(reading["n_replicas"] for reading in readings),
    }
    return table


def _check_system(
    source: Source, names: list[str], table: pd.DataFrame, end: pd.Timestamp, findings: Findings
) -> None:
    config, services = source.config, table.columns.unique("service")
    for key, known in [("scale_to_zero", services), ("metric_kinds", config.queries)]:
        named = config.model.get(key)
        if isinstance(named, list | dict) and (absent := [n for n in named if n not in known]):
            findings.remarks.append(f"model.{key} names {list_some(absent)}, which no query gives.")

    needed = min(config.history, _ENOUGH_HISTORY)
    earliest = pd.date_range(end - needed, periods=5, freq=config.step)
    try:
        if source.found(earliest, only=names[0]).empty:
            findings.remarks.append(
                f"queries.{names[0]} has no data at {earliest[0]}. A short history gives a model "
                "that alarms less readily, until refits have seen more."
            )
        if config.heartbeat and not len(source.scrapes(pd.DatetimeIndex([end]))):
            findings.remarks.append(
                "heartbeat finds no series, so a time in which Prometheus takes in no data will "
                "look like an outage of all services."
            )
        calls = source.calls(end)
    except (OSError, ValueError) as error:
        findings.faults.append(str(error))
        return
    if calls is not None:
        callers_and_callees = {*calls.source, *calls.target}
        n_known = len(callers_and_callees.intersection(services))
        findings.summary += f"\ncalls     {len(calls):,}, among {n_known:,} of the services"
        if calls.empty:
            findings.remarks.append("graph gives no calls.")
        elif not n_known:
            some = list_some(sorted(callers_and_callees))
            findings.faults.append(f"graph names none of the services, but {some}.")

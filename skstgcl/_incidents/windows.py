"""Maintenance windows, from the forms in which users give them."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd

from skstgcl._validation.clock import describe_zone, to_zone
from skstgcl._validation.names import Name
from skstgcl._validation.table import Table, list_some

_FORMS = (
    "maintenance must be a frame with the columns start, end and optionally services, or a list "
    "of (start, end) or (start, end, services)."
)


@dataclass(frozen=True)
class Window:
    first: int  # stamps, both inclusive
    last: int
    services: list[str] | None  # None for all
    is_time: bool  # whether the stamps are epoch nanoseconds

    def covers(self, nodes: list[Name]) -> np.ndarray:
        named = None if self.services is None else set(self.services)
        return np.array([named is None or str(node) in named for node in nodes])


def listed(maintenance: Any, nodes: Collection[Name]) -> list[tuple[Any, Any, list[str] | None]]:
    """Each window's start, end and services. A misspelled service would page, so it is an error."""
    if isinstance(maintenance, pd.DataFrame):
        maintenance = maintenance.to_dict("records")
    if maintenance is None:
        return []
    if isinstance(maintenance, str | Mapping) or not isinstance(maintenance, Iterable):
        raise ValueError(_FORMS)
    found, known = [], {str(node) for node in nodes}
    for entry in maintenance:
        if isinstance(entry, Mapping) and {"start", "end"} <= entry.keys():
            entry = entry["start"], entry["end"], entry.get("services", entry.get("service"))
        if not (isinstance(entry, tuple | list) and len(entry) in (2, 3)):
            raise ValueError(_FORMS)
        services = _names(entry[2] if len(entry) == 3 else None)
        if unknown := [name for name in services or [] if name not in known]:
            raise ValueError(
                f"A maintenance window names {list_some(unknown)}, which the model does not know. "
                f"Its services are {list_some(list(nodes))}."
            )
        found.append((entry[0], entry[1], services))
    return found


def read_windows(maintenance: Any, nodes: Collection[Name], zone: str | int | None) -> list[Window]:
    """A time with no zone is read in ``zone``, that of the rows."""
    windows = []
    for start, end, services in listed(maintenance, nodes):
        is_time = not all(isinstance(label, int | np.integer) for label in (start, end))
        first, last = (
            (instant(start, zone), instant(end, zone, is_end=True)) if is_time else (start, end)
        )
        if last < first:
            raise ValueError(f"The maintenance window from {start} to {end} ends before it starts.")
        windows.append(Window(int(first), int(last), services, is_time))
    return windows


def windows_in_rows(maintenance: Any, nodes: Collection[Name], table: Table) -> list[Window]:
    """With the positions in the table as their stamps."""
    windows = read_windows(maintenance, nodes, describe_zone(table.index))
    require_same_stamps(windows, table)
    labels = table.index if table.instants is None else pd.Index(table.instants)
    spans = [labels.slice_locs(window.first, window.last) for window in windows]
    return [
        replace(window, first=int(first), last=int(stop) - 1, is_time=False)
        for window, (first, stop) in zip(windows, spans, strict=True)
    ]


def require_same_stamps(windows: list[Window], table: Table) -> None:
    has_times = table.instants is not None
    if any(window.is_time != has_times for window in windows):
        wanted = "timestamps, so give times" if has_times else "no timestamps, so give row numbers"
        raise ValueError(f"The rows have {wanted} for each maintenance window's start and end.")


def instant(label: Any, zone: str | int | None, is_end: bool = False) -> int:
    """As in ``.loc``, an end such as "2026-01-08" takes in all of its day."""
    time = pd.NaT
    if isinstance(label, str | date | np.datetime64):
        with suppress(ValueError):
            time = pd.Timestamp(label).as_unit("ns")
    if time is pd.NaT:
        raise ValueError(f"{label!r} is no time. Write one such as '2026-01-08 22:00'.")
    if time.tz and zone is None:
        raise ValueError(f"{label} has a time zone, but the rows have none.")
    if time.tz:
        return time.value
    if is_end and not isinstance(label, datetime | np.datetime64):
        with suppress(ValueError):
            time = pd.Period(str(label)).end_time.as_unit("ns")
    if zone is not None:
        # Of an hour that the clocks repeat, a window takes in both.
        tz = to_zone(pd.DatetimeIndex([], tz="UTC"), zone).tz
        time = time.tz_localize(tz, ambiguous=not is_end, nonexistent="shift_forward")
    return time.value


def _names(services: Any) -> list[str] | None:
    if not pd.api.types.is_list_like(services):
        return None if pd.isna(services) or services == "" else [str(services)]
    if not (names := [str(name) for name in services]):
        raise ValueError("A maintenance window has an empty list of services. Pass None for all.")
    return names

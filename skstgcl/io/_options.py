"""What the caller, or the reading of an earlier table, has settled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

_CHOICES = {
    "decimal": [".", ","],
    "duplicates": ["first", "last", "mean"],
    "merge": ["mean", "sum", "max"],
}
NAME_OPTIONS = ("time", "service", "metric", "value", "replica")


@dataclass(frozen=True)
class Options:
    time: list[str] | None = None
    service: list[str] | None = None
    metric: list[str] | None = None
    value: list[str] | None = None
    replica: list[str] | None = None
    pattern: str | None = None
    counters: list[str] | None = None
    merge: str | None = None
    duplicates: str | None = None
    step: float | None = None  # seconds
    timezone: str | None = None
    dayfirst: bool | None = None
    time_format: str | None = None
    decimal: str | None = None
    given: dict[str, Any] = field(default_factory=dict)  # in this call, and so not inherited
    earlier: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def check(cls, like: Any, **options: Any) -> Self:
        given = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() & {*NAME_OPTIONS, "counters"}:
            names = given[name] if pd.api.types.is_list_like(given[name]) else [given[name]]
            given[name] = [str(item) for item in names]
        for name, choices in _CHOICES.items():
            if given.get(name, choices[0]) not in choices:
                raise ValueError(f"`{name}` must be one of {choices}, not {given[name]!r}.")
        if "step" in given:
            given["step"] = read_step(given["step"]).total_seconds()
        if "timezone" in given:
            given["timezone"] = str(given["timezone"])
            try:
                pd.Timestamp(0, tz=given["timezone"])
            except (KeyError, ValueError):
                raise ValueError(
                    f"The time zone {given['timezone']!r} is unknown. "
                    "Pass a name such as `timezone='Europe/Berlin'`."
                ) from None
        earlier = earlier_reading(like)
        return cls(**(earlier.get("options", {}) | given), given=given, earlier=earlier)

    def settled(self, **found: Any) -> dict[str, Any]:
        """The options that read a later table as this one was read."""
        options = self.earlier.get("options", {}) | self.given | found
        return {name: value for name, value in options.items() if value is not None}


def earlier_reading(like: Any) -> Mapping[str, Any]:
    if like is None:
        return {}
    reading = like.attrs.get("reading") if isinstance(like, pd.DataFrame) else like
    if not isinstance(reading, Mapping) or "options" not in reading:
        raise ValueError("like must be a frame that skstgcl.io returned, or its attrs['reading'].")
    return reading


def read_step(step: Any) -> pd.Timedelta:
    """A bare number is seconds, as in Prometheus; pandas would take nanoseconds."""
    try:
        is_number = str(step).replace(".", "", 1).isdigit()
        duration = pd.Timedelta(seconds=float(step)) if is_number else pd.Timedelta(step)
    except ValueError:
        duration = pd.NaT
    if not duration >= pd.Timedelta(milliseconds=1):
        raise ValueError(f"`step` must be a duration of 1 ms or more, such as '30s', not {step!r}.")
    return duration

"""What the caller, or the reading of an earlier table, has settled."""

import re
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import pandas as pd

from skstgcl._validation.table import list_some

_CHOICES = {
    "decimal": [".", ","],
    "duplicates": ["first", "last", "mean"],
    "merge": ["mean", "sum", "max"],
}


class Options(SimpleNamespace):
    """Each option as ``given`` in this call, or else as in the ``earlier`` reading, or None."""

    def __init__(self, like: Any, **options: Any) -> None:
        earlier = like.attrs.get("reading") if isinstance(like, pd.DataFrame) else like
        if like is not None and not (isinstance(earlier, Mapping) and "options" in earlier):
            raise ValueError("like must be a frame from skstgcl.io, or its attrs['reading'].")
        self.given = {key: _checked(key, item) for key, item in options.items() if item is not None}
        self.earlier = earlier or {"options": {}}
        if earlier and "unit_names" not in earlier:  # from a model in format 1
            self.earlier = {**earlier, "options": {**earlier["options"], "drops_prefixes": True}}
        super().__init__(**(options | self.earlier["options"] | self.given))

    def spelled(self, kind: str) -> list[str]:
        """The "services" or the "metrics" of the earlier reading."""
        return self.earlier[kind].split("\n") if kind in self.earlier else []


def require(option: str, names: list[str], options: Options, key: Callable[[str], str]) -> None:
    wanted = options.given.get(option, [])
    present = set(map(key, names)) if wanted else set()
    if absent := [name for name in wanted if key(name) not in present]:
        raise ValueError(f"`{option}` names {absent[0]!r}, which is not among {list_some(names)}.")


def _checked(name: str, value: Any) -> Any:
    """The option as plain data."""
    if name in _CHOICES and value not in _CHOICES[name]:
        raise ValueError(f"`{name}` must be one of {_CHOICES[name]}, not {value!r}.")
    if name in ("time", "service", "metric", "value", "replica", "counters"):
        return [str(item) for item in (value if pd.api.types.is_list_like(value) else [value])]
    if name == "step":
        is_seconds = str(value).replace(".", "", 1).isdigit()  # pandas would take nanoseconds
        step = pd.to_timedelta(f"{value}s" if is_seconds else value, errors="coerce")
        if not step >= pd.Timedelta(milliseconds=1):
            raise ValueError(f"`step` must be a duration of 1 ms or more, as '30s', not {value!r}.")
        return step.total_seconds()
    try:
        if name == "pattern" and "service" not in re.compile(value).groupindex:
            raise ValueError("`pattern` needs the group (?P<service>...).")
    except re.error as error:
        raise ValueError(f"`pattern` is not a regular expression: {error}.") from None
    if name == "timezone":
        try:
            pd.Timestamp(0, tz=(value := str(value)))
        except (KeyError, ValueError):
            raise ValueError(f"`timezone` {value!r} is unknown. Use one such as 'UTC'.") from None
    return value

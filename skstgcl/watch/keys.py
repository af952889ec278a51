"""Reading the values of a TOML table, with errors that name the key."""

import difflib
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

_MOST_LEVELS, _MOST_BYTES = 8, 2**20
_REQUIRED: Any = object()
_KINDS: dict[type, str] = {str: "text in quotes", list: "a list", dict: "a table"}


def read_toml(path: Path) -> dict[str, Any]:
    too_deep = f"Its tables or lists are nested more than {_MOST_LEVELS} deep."
    if path.stat().st_size > _MOST_BYTES:
        raise ValueError(
            f"It is larger than {_MOST_BYTES // 2**20} MiB, so it is no configuration."
        )
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except RecursionError:
        raise ValueError(too_deep) from None
    level: list[Any] = [table]  # dotted keys nest with no recursion in the parser
    for _ in range(_MOST_LEVELS + 1):
        inner = (value.values() if isinstance(value, dict) else value for value in level)
        level = [value for values in inner for value in values if isinstance(value, dict | list)]
    if level:
        raise ValueError(too_deep)
    return table


class Keys:
    """No message quotes a value that is text, since that may be a secret in the wrong place."""

    def __init__(self, table: dict[str, Any], known: Collection[str] | None, path: str) -> None:
        self.table, self.path = table, path
        for key in table:
            if known is not None and key not in known:
                similar = difflib.get_close_matches(key, known, 1)
                advice = f"Did you mean {similar[0]}?" if similar else f"Use {', '.join(known)}."
                raise self.error(key, f"is not a known key. {advice}")

    def error(self, key: str, fault: str) -> ValueError:
        return ValueError(f"{self.path}{key} {fault}")

    def get(self, key: str, kinds: type | tuple[type, ...], default: Any = _REQUIRED) -> Any:
        if key not in self.table:
            if default is _REQUIRED:
                raise self.error(key, "is missing.")
            return default
        kinds = kinds if isinstance(kinds, tuple) else (kinds,)
        if type(value := self.table[key]) not in kinds:
            raise self.error(key, f"must be {' or '.join(_KINDS[kind] for kind in kinds)}.")
        if isinstance(value, str) and not value.strip():
            raise self.error(key, "is empty.")
        return value

    def section(self, key: str, known: Collection[str] | None) -> Keys:
        return Keys(self.get(key, dict, {}), known, f"{self.path}{key}.")

    def texts(self) -> dict[str, str]:
        return {key: self.get(key, str) for key in self.table}

    def names(self, key: str, default: Any = _REQUIRED) -> Any:
        """One name or several, as a list."""
        names = self.get(key, (str, list), default)
        names = [names] if isinstance(names, str) else names
        if names is not default and not all(isinstance(name, str) and name for name in names):
            raise self.error(key, "must list names in quotes.")
        return names

    def labels(self, key: str, default: Any = _REQUIRED) -> list[str]:
        """They become part of queries."""
        labels = self.names(key, default)
        if not labels or not all(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) for name in labels):
            raise self.error(key, 'must name a label of Prometheus, such as "job".')
        return labels

    def duration(self, key: str, default: Any, least: pd.Timedelta) -> pd.Timedelta:
        """As pandas or Prometheus writes it."""
        if key not in self.table:
            return pd.Timedelta(default)
        text = str(self.table[key]).replace("w", "W")
        text = re.sub(r"(?<=\d)d(?![a-z])", "D", text)
        # Without a unit, pandas would take nanoseconds.
        span = pd.to_timedelta(text, errors="coerce") if re.search("[A-Za-z]", text) else pd.NaT
        if not span >= least:
            bound = f"of {least.total_seconds():g} s or more"
            raise self.error(key, f'must be a duration {bound}, written like "30s" or "7D".')
        return span

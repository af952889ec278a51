"""Values and times as a person would write them, in the unit that a metric's name gives."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skstgcl._scoring.model import Model
from skstgcl._validation.kinds import ERRORS, TRAFFIC, metric_of
from skstgcl._validation.names import Name, words_of
from skstgcl._validation.units import unit_of

_DIGITS, _MOST_DIGITS = 3, 7
_NEGLIGIBLE = 1e-3
_STEPS: dict[str, dict[str, float]] = {  # the largest first
    "": {" trillion": 1e12, " billion": 1e9, " million": 1e6, "": 1},
    "bytes": {" TB": 1e12, " GB": 1e9, " MB": 1e6, " kB": 1e3, " B": 1},
    "seconds": {" h": 3600, " min": 60, " s": 1, " ms": 1e-3, " µs": 1e-6},
    "percent": {"%": 1},
}
_SECONDS_IN = {"seconds": 1.0, "milliseconds": 1e-3}
_IN_BYTES = re.compile(r"\b(bytes?|freeable memory|free storage space)\b")
_PER_SECOND = re.compile(r"\b(per (second|sec)|rps|qps|tps)\b")
_ADDS_UP = re.compile(r"\b(total|sum|count|rate)\b")


@dataclass(frozen=True)
class Unit:
    family: str = ""
    factor: float = 1.0
    suffix: str = ""

    @classmethod
    def of(cls, model: Model, cell: tuple[int, int]) -> Self:
        system, transform, step = model.system, model.baseline.transform, model.clock.step
        name = metric_of(series_at(model, cell)) if system.reads_names else ""
        unit = cls.named(name, system.kind_grid[cell])
        if transform.is_counter[cell]:
            family = "bytes" if unit.family == "bytes" else ""
            return cls(family, 1 / step, "/s") if step else cls(family, 1, " a row")
        return cls("percent", 100 / ceiling) if (ceiling := transform.ceiling[cell]) else unit

    @classmethod
    def named(cls, name: Name, kind: int) -> Self:
        """A name that leaves any doubt gives a plain number."""
        words, unit = words_of(name), unit_of(name)
        family = "bytes" if _IN_BYTES.search(words) else ""
        if unit in ("percent", "ratio"):
            return cls("percent", 1 if unit == "percent" else 100)
        if _PER_SECOND.search(words):
            return cls(family, 1, "/s")
        is_time = not _ADDS_UP.search(words) and kind not in (ERRORS, TRAFFIC)
        if unit in _SECONDS_IN and is_time:
            return cls("seconds", _SECONDS_IN[unit])
        return cls(family)

    def write(self, value: float, digits: int = _DIGITS) -> str:
        value, steps = value * self.factor, _STEPS[self.family]
        size = abs(float(f"{value:.{digits}g}")) or 1
        word = next((word for word in steps if size >= steps[word]), [*steps][-1])
        # 99.99% must not read as 100%.
        while word == "%" and value < 100 and size == 100 and digits < _MOST_DIGITS:
            size = float(f"{value:.{(digits := digits + 1)}g}")
        return f"{_number(value / steps[word], digits)}{word}{self.suffix}"

    def change(self, observed: float, expected: float) -> str:
        """Such as "rose to 842 ms (expected 105 ms)", with the digits that tell the two apart."""
        if abs(expected) < _NEGLIGIBLE * min(abs(observed), 1) and self.family != "seconds":
            expected = 0.0  # a level that has decayed towards it
        for digits in range(_DIGITS, _MOST_DIGITS):
            if (seen := self.write(observed, digits)) != (usual := self.write(expected, digits)):
                return f"{'fell' if observed < expected else 'rose'} to {seen} (expected {usual})"
        return f"was {self.write(observed)}, as expected"


def series_at(model: Model, cell: tuple[int, int]) -> tuple[Name, Name]:
    schema = model.schema
    return schema.series[int((schema.cells == cell[0] * len(schema.nodes) + cell[1]).argmax())]


def roughly(minutes: float) -> str:
    """In one unit, such as "3 hours"."""
    units = [("day", 1440, 2), ("hour", 60, 1.5), ("minute", 1, 1)]
    name, size = next(((n, s) for n, s, least in units if minutes >= least * s), ("second", 1 / 60))
    count = round(minutes / size)
    return f"{count} {name}{'s' * (count != 1)}"


def moment(label: Any) -> str:
    if isinstance(label, pd.Timestamp):
        return f"{label.day} {label:%b %H:%M %Z}".strip()
    return f"row {label}"


def _number(value: float, digits: int) -> str:
    if 1000 <= abs(value) < 1e6:
        return f"{value:,.0f}"
    if value and not 1e-6 <= abs(value) < 1e6:
        return f"{value:.{digits}g}"
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")

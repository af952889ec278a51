"""The set-ups on which a preset finds nothing, or the wrong thing."""

import math
from collections.abc import Iterator

import pandas as pd

from skstgcl._validation.table import list_some
from skstgcl.io._names import clean
from skstgcl.io._server import Unreachable
from skstgcl.watch.presets import PRESETS, grouping
from skstgcl.watch.source import Source

_SCRAPES_SECONDS = 1200  # in which they are counted
_SCOPES = ["namespace", "cluster"]
_MOST_HOLES = 3  # in the rows that are checked


def of_presets(source: Source, time: pd.Timestamp) -> Iterator[str]:
    for name in source.config.presets:
        try:
            yield from _Preset(source, time, name).remarks()
        except Unreachable:
            raise
        except (OSError, ValueError) as error:
            yield f"presets.{name} cannot be checked: {error}"


def with_holes(frame: pd.DataFrame) -> list[str]:
    """The services whose series keeps vanishing and coming back."""
    step = pd.Timedelta(seconds=frame.attrs["reading"]["options"]["step"])
    is_there = frame.asfreq(step).notna()
    n_holes = (is_there.astype(int).diff() < 0).sum()
    return list(n_holes.index[n_holes > _MOST_HOLES].get_level_values(0))


class _Preset:
    def __init__(self, source: Source, time: pd.Timestamp, name: str) -> None:
        self._source, self._time, self._name = source, time, name
        self._label, self._service = source.config.presets[name], source.config.reading["service"]
        self._by = grouping(self._label, self._service)

    def remarks(self) -> Iterator[str]:
        name, preset, label = self._name, PRESETS[self._name], self._label
        series = self._any_of(preset["reads"])
        found = self._services(series)
        other = preset.get("otherwise")
        is_unread = other and other not in self._source.config.presets
        if is_unread and (missed := self._services(self._any_of(PRESETS[other]["reads"])) - found):
            form = "native" if other.endswith("_native") else "classic"
            yield (
                f"presets.{name} misses {_listed(missed)}, whose histograms are {form}. Add "
                f'"{other}" to presets.'
            )
        if found == {""}:
            (labels, _), *_ = self._ask(f"topk(1, {series})")
            names = list_some([clean(key) for key in labels if key != "__name__"])
            yield (
                f"presets.{name} finds series, but none has the label {label!r}. Name one of "
                f'{names}, as in presets.{name} = "service_name".'
            )
        elif found:
            yield from self._merged_scopes(series)
            yield from self._slow_scrapes(preset["reads"])
            yield from self._without_status(series, preset.get("statuses"), found)

    def _merged_scopes(self, series: str) -> Iterator[str]:
        for scope in [s for s in _SCOPES if s not in self._service and s != self._label]:
            by = self._by
            scopes = f"count by ({by}, {scope}) ({series} unless on ({scope}) vector(0))"
            if merged := self._services(f"count by ({by}) ({scopes}) > 1") - {""}:
                wanted = '", "'.join([scope, *self._service])
                yield (
                    f"presets.{self._name} takes {_listed(merged)} of several {scope}s for one "
                    f'service. Set service = ["{wanted}"] to keep them apart.'
                )

    def _slow_scrapes(self, selectors: list[str]) -> Iterator[str]:
        span, window = _SCRAPES_SECONDS, self._source.config.window.total_seconds()
        # Only a series that has lived through the whole span shows its interval.
        counts = " or ".join(
            f"(count_over_time({s}[{span}s]) and {s} offset {span}s)" for s in selectors
        )
        answer = self._ask(f"max by ({self._by}) ({counts})")
        slow = {labels.get(self._label, ""): span / n for labels, n in answer}
        if slow := {name: gap for name, gap in slow.items() if name and 1.8 * gap > window}:
            longest = max(slow.values())
            yield (
                f"presets.{self._name}: {_listed(set(slow))} is scraped about every {longest:.0f} "
                f"s, so the window of {window:.0f} s often lacks the two samples that a rate "
                f'needs. Set window = "{math.ceil(3 * longest / 60)}min".'
            )

    def _without_status(
        self, series: str, keys: list[str] | None, found: set[str]
    ) -> Iterator[str]:
        if keys:
            known = self._services(f"{series} unless on ({', '.join(keys)}) vector(0)")
            if lacking := found - known - {""}:
                yield (
                    f"presets.{self._name} sees no errors of {_listed(lacking)}, whose series have "
                    f"none of the labels {list_some(keys)}. Write a query for them."
                )

    def _any_of(self, selectors: list[str]) -> str:
        return f"({' or '.join(selectors)})"

    def _services(self, query: str) -> set[str]:
        answer = self._ask(f"count by ({self._by}) ({query})")
        return {labels.get(self._label, "") for labels, _ in answer}

    def _ask(self, query: str) -> list[tuple[dict[str, str], float]]:
        return self._source.at(self._time, f"presets.{self._name}", query)


def _listed(services: set[str]) -> str:
    return list_some(sorted(map(clean, services)))

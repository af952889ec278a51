"""Which column, or Prometheus label, holds the time, the service, the metric and the value."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from skstgcl.io._options import Options

# Each in order of preference, spelled as `_key` leaves them.
_TIME = "timestamp datetime time timegenerated eventtime ts unixtime epoch unix date ds"
_TIME_SUFFIX = re.compile("(utc|gmt|s|ms|sec|seconds|millis|ns|unix|epoch)?")
_VALUE = "value metricvalue val"
_METRIC = "metric metricname kpi kpiname field measurement variable series name"
_SERVICE = "service servicename svc app application workload deployment component job container"
_REPLICA = "host hostname node nodename server instance instanceid pod podname replica replicaid"
_UNIT = ["unit", "units"]


@dataclass(frozen=True)
class Roles:
    service: list[str]
    metric: list[str]
    replica: list[str]

    @classmethod
    def find(cls, names: Iterable[str], options: Options, is_label: Callable[[str], bool]) -> Self:
        """``is_label`` keeps a wide table's service called "app" from being taken for a label."""
        names = list(names)
        service, metric, replica = (
            named(names, wanted) for wanted in (options.service, options.metric, options.replica)
        )

        def usual(keys: list[str]) -> list[str]:
            taken = service + metric + replica
            return [name for name in named(names, keys) if name not in taken and is_label(name)]

        metric = metric or (["__name__"] if "__name__" in names else usual(_METRIC.split())[:1])
        service = service or usual(f"{_SERVICE} {_REPLICA}".split())[:1]
        if service:  # beside which a column of pods may well hold numbers
            replica += [
                n for n in named(names, _REPLICA.split()) if n not in service + metric + replica
            ]
        return cls(service, metric, replica)

    @property
    def labels(self) -> list[str]:
        return self.service + self.metric + self.replica


def named(names: Iterable[str], wanted: Iterable[str] | None) -> list[str]:
    """The names that are wanted, in that order, whatever their case and punctuation."""
    names = list(names)
    by_key = {_key(name): name for name in reversed(names)}
    found = (name if name in names else by_key.get(_key(name)) for name in wanted or ())
    return [name for name in found if name is not None]


def time_columns(names: Iterable[str], wanted: list[str] | None) -> list[str]:
    """The candidates, best first."""
    keys = {name: _key(name) for name in names}
    usual = (
        name
        for time in _TIME.split()
        for name, key in keys.items()
        if key.startswith(time) and _TIME_SUFFIX.fullmatch(key, len(time))
    )
    return named(keys, wanted) or list(dict.fromkeys(usual))


def value_columns(names: list[str], options: Options) -> list[str]:
    return named(names, options.value) or named(names, _VALUE.split())[:1]


def unit_columns(names: list[str]) -> list[str]:
    return named(names, _UNIT)[:1]


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())

"""Names in several parts, such as ``shop.cart.latency``: which part is the service."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from skstgcl._validation.kinds import infer_kind
from skstgcl._validation.table import list_some
from skstgcl.io._limits import check_name, check_series
from skstgcl.io._options import Options

_EXPRESSION = re.compile(r"[(*{]")


def is_measure(word: str) -> bool:
    return infer_kind(word) != "unknown"


def mostly(test: Callable[[str], bool], words: Iterable[str]) -> bool:
    distinct = set(words)
    return 2 * sum(map(test, distinct)) >= len(distinct)


def split_names(names: list[str], separator: str, options: Options) -> dict[str, tuple[str, str]]:
    """Each name's service and metric. An unclear name stays whole, as a service with no metric."""
    check_series(len(names))
    for name in names:
        check_name(name)
    earlier = {service.casefold() for service in options.spelled("services")}
    paths = {name: name.split(separator) for name in names if name.casefold() not in earlier}
    paths = {name: parts for name, parts in paths.items() if len(parts) > 1}
    by_depth, measures = defaultdict(list), cache(is_measure)
    for parts in paths.values():
        by_depth[len(parts)].append(parts)
    # A later file may be too small to show the place, so the earlier services come first.
    places = {depth: _place_of(earlier, group) for depth, group in by_depth.items()}
    for depth in (depth for depth, at in places.items() if at is None):
        places[depth] = _service_place(by_depth[depth], measures)
    found = {p[at].casefold() for p in paths.values() if (at := places[len(p)]) is not None}
    for depth in (depth for depth, at in places.items() if at is None):
        places[depth] = _place_of(found, by_depth[depth])
    split = {
        name: (parts[at], separator.join(parts[at + 1 :]))
        for name, parts in paths.items()
        if (at := places[len(parts)]) is not None and _is_plain(parts[: at + 1])
    }
    n_apart = len({(service.casefold(), metric.casefold()) for service, metric in split.values()})
    if n_apart < len({name.casefold() for name in split}):  # the dropped parts tell series apart
        split = {}
    if unclear := [name for name in paths if name not in split]:
        _warn(unclear, separator)
    return {name: split.get(name, (name, "")) for name in names}


def _is_plain(parts: list[str]) -> bool:
    """Unlike the start of ``sumSeries(shop.*.hits)``."""
    return all(part and not _EXPRESSION.search(part) for part in parts)


def _place_of(services: set[str], paths: list[list[str]]) -> int | None:
    """The place that holds the most of these services, if any does."""
    *columns, _ = zip(*paths, strict=True)
    counts = [len(services.intersection(map(str.casefold, column))) for column in columns]
    return counts.index(max(counts)) if any(counts) else None


def _service_place(paths: list[list[str]], measures: Callable[[str], bool]) -> int | None:
    """The one part that varies before the metric begins."""
    columns, last = [set(column) for column in zip(*paths, strict=True)], len(paths[0]) - 1
    measure = next((at for at, words in enumerate(columns) if mostly(measures, words)), None)
    if measure == 0 and last == 1 and mostly(measures, columns[last]):
        measure = last  # as in "request-router.latency", whose service only sounds like a metric
    head = last if measure is None else measure
    varying = [at for at in range(head) if len(columns[at]) > 1]
    if not varying:  # "shop.latency.api" and "shop.latency.db" have their services last
        return (
            measure - 1
            if measure and all(len(words) == 1 for words in columns[head + 1 :])
            else None
        )
    if len(varying) > 1:
        return None
    # Services have metrics in common. Branches such as "timers" and "counters" have none.
    tails = {tuple(parts[varying[0] + 1 :]) for parts in paths}
    return varying[0] if varying[0] == head - 1 or len(tails) < len(paths) else None


def _warn(names: list[str], separator: str) -> None:
    cut = re.escape(separator) if separator.strip() else separator
    pattern = f"(?P<service>.+){cut}(?P<metric>.+)"
    service, _, metric = names[0].rpartition(separator)
    warnings.warn(
        f"It is unclear which part of {list_some(names, 3)} is the service, so each name is read "
        f"as a service of its own. Split them with `pattern`. For example, `pattern={pattern!r}` "
        f"gives the service {service[:80]!r} and the metric {metric[:80]!r}.",
        stacklevel=2,
    )

"""Which labels name a series' service, metric and replica, and what they call them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from skstgcl._validation.table import list_some
from skstgcl.io._limits import check_labels, check_name
from skstgcl.io._options import Options

# Each in order of preference, spelled as `key` leaves them.
_TIME = "timestamp datetime time timegenerated eventtime ts unixtime epoch unix date ds"
_TIME_SUFFIX = "(?:stamp)?(?:utc|gmt|s|ms|sec|seconds|millis|ns|unix|epoch)?"
_TIME_NAME = re.compile(f"(?:({_TIME.replace(' ', ')|(')})){_TIME_SUFFIX}")  # a group for each
_METRIC = "metric metricname kpi kpiname field measurement variable series name"
_SERVICE = "service servicename svc app application workload deployment component job container"
_REPLICA = "host hostname node nodename server instance instanceid pod podname replica replicaid"
METRIC, SERVICE, REPLICA = _METRIC.split(), [*_SERVICE.split(), "microservice"], _REPLICA.split()
# Services of one name are different services where such a label differs.
SCOPE = re.compile(r"(?i)(namespace|cluster|environment|env|tenant)[\W_]?(name|id)?$")
PLAIN_METRIC = "value"
_QUOTED = r'(?<!\\)"((?:[^"\\]|\\.)*+)"'
# Prometheus 3 quotes names that hold dots, and moves such a metric's name into the braces.
# A match starts neither within a word nor at an escaped quote, which keeps a search linear.
_LABEL = re.compile(rf"(?:(?<![\w.])([\w.]+)\s*=\s*|{_QUOTED}\s*=\s*)?{_QUOTED}")


class Name(NamedTuple):
    service: str
    metric: str
    replica: tuple[str, ...] = ()

    def __str__(self) -> str:
        return repr(self.text)

    @property
    def text(self) -> str:
        return " ".join([self.service, self.metric, *self.replica])

    @property
    def quantity(self) -> str:
        """What is measured, which a plain column says in its only name."""
        return self.service if self.metric == PLAIN_METRIC else self.metric


@lru_cache(1024)  # each legend asks for the same few
def key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def named(names: list[str], wanted: Iterable[str] | None) -> list[str]:
    """The names that are wanted, in that order, whatever their case and punctuation."""
    if not wanted:
        return []
    by_key, exact = {key(name): name for name in reversed(names)}, set(names)
    found = (name if name in exact else by_key.get(key(name)) for name in wanted)
    return [name for name in found if name is not None]


def time_columns(names: list[str], wanted: list[str] | None) -> list[str]:
    """The candidates, best first."""
    ranks = {name: match.lastindex for name in names if (match := _TIME_NAME.fullmatch(key(name)))}
    return named(names, wanted) or sorted(ranks, key=lambda name: ranks[name] or 0)


def find_roles(names: list[str], options: Options, is_label: Callable = bool) -> tuple[list, ...]:
    """The labels of the service, the metric and the replica. ``is_label`` rules out data."""
    service, metric, replica = (named(names, getattr(options, role)) for role in Name._fields)

    by_key = {key(name): name for name in reversed(names)}

    def unused(keys: list[str]) -> list[str]:
        found = (each if each in names else by_key[each] for each in keys if each in by_key)
        return [name for name in found if name not in service + metric + replica]

    metric = metric or [name for name in names if name == "__name__"]
    metric = metric or [*filter(is_label, unused(METRIC))][:1]
    service = service or [*filter(is_label, unused(SERVICE + REPLICA))][:1]
    return service, metric, replica + unused(REPLICA) if service else replica


def clean(text: object) -> str:
    """One spelling for text that looks the same, with nothing that could steer a terminal."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", unicodedata.normalize("NFC", str(text))).strip()
    return re.sub(r'^"([^"]*)"$', r"\1", text)  # a space after the separator leaves the quotes on


def joined(texts: Iterable[str | None]) -> str:
    return "/".join(filter(None, texts))


def column_titles(columns: pd.Index) -> list[str]:
    """A header of several levels becomes ``service__metric/statistic``."""
    level_names, titles = [*map(str, columns.names)], []
    first = next((level_names.index(name) for name in named(level_names, SERVICE)), 0)
    for label in columns:
        levels = [*map(clean, label if isinstance(label, tuple) else [label])]
        titles.append("__".join(filter(None, [levels.pop(first), joined(levels)])))
    return titles


def legend_labels(text: str) -> dict[str, str]:
    """The labels of ``name{label="value"}``, which is Grafana's default legend."""
    if not (match := re.fullmatch(r"([^{}]*)\{([^=]*=.*)\}", text)):
        return {}
    check_labels(len(found := _LABEL.findall(match[2])))
    labels = {bare or quoted or "__name__": value for bare, quoted, value in found}
    return labels and {"__name__": match[1].strip()} | labels


def read_name(text: str, metric: str, options: Options) -> Name:
    """``metric`` is the one that the table gives apart from ``text``, if any."""
    check_name(text)
    check_name(metric)
    if options.pattern:
        if not (match := re.fullmatch(options.pattern, text)) or not match["service"]:
            raise ValueError(f"The name {text!r} does not match `pattern`.")
        metric = joined([metric, match.groupdict().get("metric")])
        return Name(match["service"], metric or PLAIN_METRIC, (text,))
    if labels := legend_labels(text):
        roles = find_roles(list(labels), options)
        services, metrics, replicas = ([labels[name] for name in role] for role in roles)
        if not any(services):
            raise no_service(repr(text), list(labels)[1:])
        return Name(joined(services), metric or joined(metrics) or PLAIN_METRIC, tuple(replicas))
    service, _, suffix = text.rpartition("__")
    is_joined = service and suffix and not metric
    return Name(service, suffix) if is_joined else Name(text, metric or PLAIN_METRIC)


def no_service(owner: str, labels: list[str]) -> ValueError:
    advice = f"Choose one of {list_some(labels)}, as in `service={labels[-1]!r}`."
    return ValueError(f"No label of {owner} names a service. {advice}")


def one_spelling(names: tuple[str, ...], counts: list[int], earlier: list) -> tuple[str, ...]:
    """Names that differ only in case take the earlier table's spelling, or else the commonest."""
    totals = pd.Series(counts, names).groupby(level=0, sort=False).sum()
    ranked = [*totals[::-1].sort_values(kind="stable").index, *earlier]
    keys = {name: unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in ranked}
    best = {keys[name]: name for name in ranked}
    return tuple(best[keys[name]] for name in names)

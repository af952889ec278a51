"""What a metric measures, which decides the direction in which it can do harm."""

import re
from collections.abc import Mapping

import numpy as np

from skstgcl._validation.columns import SeriesName
from skstgcl._validation.names import PLAIN_METRIC, Name
from skstgcl._validation.schema import Schema

KINDS = ("unknown", "latency", "errors", "success", "capacity", "traffic", "resource")
UNKNOWN, LATENCY, ERRORS, SUCCESS, CAPACITY, TRAFFIC, RESOURCE = range(len(KINDS))

_WORDS = re.compile(r"[1-5]xx|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", re.ASCII)
_TIME = "latency|latencies|duration|rtt|(response|service|processing|request|query) time"
_REQUESTS = "requests?|reqs?|calls|invocations|queries|transactions|responses"
_RULES = [  # the first that matches whole words decides
    # These turn the meaning of the words beside them round, or make them a setting.
    (
        UNKNOWN,
        "free|idle|remaining|left|budget|headroom|limits?|quota|threshold|target(?! (response|5xx))"
        "|un|slo|timestamp|last|no|non|not|without|desired|spec|allocatable|resource requests"
        "|(cpu|mem|memory) (requests?|total|capacity|size)|credits?|balance|saved|std|var|lag"
        "|(mem|memory|disk|filesystem|bytes|space|storage|swap) avail(able)?|[34]xx|bucket"
        "|avail(able)? (mem|memory|disk|bytes|space|storage)|page faults?|unavailable|unhealthy",
    ),
    (TRAFFIC, f"({_TIME})( (milli)?seconds| ms)? count"),
    (UNKNOWN, f"({_TIME})( (milli)?seconds| ms) (sum|total)"),
    (LATENCY, _TIME),
    (ERRORS, "errors?|errs?|5xx|failures?|failed|faults?|exceptions?|timeouts"),
    (SUCCESS, "availability|success(ful)? (rate|ratio|percent|percentage|pct)|apdex"),
    (
        CAPACITY,
        "(ready|available|healthy) (pods?|replicas?|hosts?|instances?|endpoints?|nodes?)"
        "|(pods?|replicas?|hosts?|instances?|endpoints?|nodes?)( status)? (ready|available|healthy)"
        "|^up$",
    ),
    (
        RESOURCE,
        "cpu|cpuutilization|mem|memory|heap|rss|disk|filesystem|iops|utili[sz]ation|saturation"
        "|throttled|goroutines|open fds|queue (depth|length|size)|backlog",
    ),
    (UNKNOWN, "active|flight|inflight|pending|queued|size|dropped|drop|rejected|slow|retried"),
    (LATENCY, f"({_REQUESTS}|http) (milli)?seconds$|({_REQUESTS}) (ms|p (50|75|90|95|99))"),
    (UNKNOWN, f"({_REQUESTS}) (milli)?seconds"),
    (
        TRAFFIC,
        f"{_REQUESTS}|rps|qps|tps|throughput|traffic|workload|bandwidth"
        "|network (receive|transmit|in|out|io)",
    ),
]
_PATTERNS = [(kind, re.compile(rf"\b(?:{words})\b")) for kind, words in _RULES]


def infer_kind(name: Name) -> str:
    """From the words of a Prometheus, OpenTelemetry or cloud name. A doubtful one is unknown."""
    words = " ".join(_WORDS.findall(str(name).replace("XX", "xx"))).lower()
    return KINDS[next((kind for kind, pattern in _PATTERNS if pattern.search(words)), UNKNOWN)]


def metric_of(series: SeriesName) -> Name:
    """A plain column is a node whose only metric goes by the column's name."""
    node, metric = series
    return node if metric == PLAIN_METRIC else metric


def kind_of(metric: Name, overrides: Mapping[Name, str] | None) -> str:
    """``overrides`` is None where names are not to be read at all."""
    return "unknown" if overrides is None else overrides.get(metric) or infer_kind(metric)


def kinds_by_metric(schema: Schema, overrides: Mapping[Name, str] | None) -> dict[Name, str]:
    return {m: kind_of(m, overrides) for m in dict.fromkeys(map(metric_of, schema.series))}


def kinds_in_grid(schema: Schema, kinds: Mapping[Name, str]) -> np.ndarray:
    """(metric, node) codes."""
    grid = np.full(schema.shape, UNKNOWN, np.int8)
    grid.flat[schema.cells] = [KINDS.index(kinds[metric_of(name)]) for name in schema.series]
    return grid

"""The one table of what a metric measures, and of what follows from that."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from skstgcl._validation.columns import SeriesName
from skstgcl._validation.names import PLAIN_METRIC, Name, words_of
from skstgcl._validation.schema import Schema

UP, DOWN, BOTH = 1, -1, 0
NEVER = np.inf


class Kind(NamedTuple):
    """Changes are on the log scale, so 0.2 is about 20%."""

    name: str
    hurts: int  # the direction
    least_change: float  # that is worth a notice
    least_harm: float  # that pages once it has lasted for long, in least changes
    patience: float  # minutes, before which no change pages
    drift: float  # how far it may creep in the harmful direction, in least changes
    follows_load: bool = False
    is_symptom: bool = False  # it explains no other series
    is_outage: bool = False  # users feel it, and so do the service's callers
    runs_out: bool = False
    has_ceiling: bool = False  # as a share, it is measured by what it lacks of the whole


TABLE = (
    Kind("unknown", BOTH, 0.2, 5.0, 15, 2.5, follows_load=True),
    Kind("latency", UP, 0.2, 2.25, 4, 2.5, is_symptom=True, is_outage=True),
    Kind("errors", UP, 0.7, 2.0, 2, 2.5, follows_load=True, is_symptom=True, is_outage=True),
    Kind("success", DOWN, 0.7, 1.5, 2, 2.5, is_symptom=True, is_outage=True, has_ceiling=True),
    Kind("capacity", DOWN, 0.2, 2.5, 6, 2.5, follows_load=True, is_symptom=True, is_outage=True),
    Kind("traffic", BOTH, 0.2, 1.25, 4, 7.0, follows_load=True),
    Kind("resource", UP, 0.2, NEVER, NEVER, 0.75, follows_load=True),
    Kind("space", UP, 0.2, 5.0, 4, 0.75, follows_load=True, runs_out=True, has_ceiling=True),
    Kind("headroom", DOWN, 0.2, 5.0, 4, 0.75, follows_load=True, runs_out=True),
    Kind("backlog", UP, 0.7, 1.5, 15, 2.5, follows_load=True, is_symptom=True),
    Kind("hit_ratio", DOWN, 0.7, 1.5, 4, 2.5, is_symptom=True, has_ceiling=True),
)
KINDS = tuple(kind.name for kind in TABLE)
UNKNOWN, LATENCY, ERRORS, SUCCESS, CAPACITY, TRAFFIC, RESOURCE = range(7)
SPACE, HEADROOM, BACKLOG, HIT_RATIO = range(7, len(TABLE))

_TIME = (
    "latency|latencies|duration|rtt|ttfb|(response|service|processing|request|query|wait) time"
    "|p ?(50|75|90|95|99) latency"
)
_REQUESTS = (
    "requests?|reqs?|calls|invocations|queries|transactions|responses|commands|operations|ops"
    "|messages|records|events|tasks|jobs|orders|xact commit"
)
_STORE = (
    "mem|memory|heap|rss|disk|filesystem|fs|space|storage|swap|volume|inodes?|connections?|conns?"
    "|pool|fds|file descriptors?|entropy|credits?|burst"
)
_LEFT = "free|freeable|avail|available|remaining|left|balance|headroom|unused"
_MEMBERS = "pods?|replicas?|hosts?|instances?|endpoints?|nodes?|members?|brokers?|workers?|tasks?"
_READY = "ready|available|healthy|in service|online|running"
_NAMES = [  # the first that matches whole words decides
    # These make the words beside them a setting or a date, or turn their meaning round.
    (
        UNKNOWN,
        "limits?|quota|threshold|target(?! (response|5xx|connection error))|slo|timestamp|last"
        "|no|non|not|without|desired|spec|allocatable|resource requests|saved|std|var|bucket"
        "|[234]xx|page faults?|config|configured|info|uptime|start time|cached|buffers|reclaimable"
        "|(cpu|mem|memory|swap|heap|filesystem|volume stats) (requests?|total|capacity|size|max)"
        "|(max|min) (connections|fds|heap|memory)|connections? (max|min)",
    ),
    (BACKLOG, f"(un ?healthy|unavailable|offline|under replicated) ({_MEMBERS}|partitions?)"),
    (BACKLOG, f"({_MEMBERS})( status)? unavailable"),
    (ERRORS, "(cache|keyspace) miss(es)?|miss (rate|ratio)"),
    (HIT_RATIO, "hits? (rate|ratio|percent|percentage|pct)"),
    (SUCCESS, "availability|success(ful)? (rate|ratio|percent|percentage|pct)|apdex|probe success"),
    (CAPACITY, f"({_READY}) ({_MEMBERS})|({_MEMBERS})( status)? ({_READY})|(^|^\\w+ )up$"),
    (HEADROOM, f"({_LEFT}) (\\w+ )?({_STORE})|({_STORE}|budget)( \\w+)? ({_LEFT})|headroom"),
    (HEADROOM, "idle (connections?|conns?|workers)|(connections?|conns?|pool|workers) idle"),
    (UNKNOWN, f"{_LEFT}|idle|budget|un|credits?|hits"),
    (TRAFFIC, f"({_TIME})( (milli)?seconds| ms| sample)? count"),
    (UNKNOWN, f"({_TIME})( (milli)?seconds| ms) (sum|total)"),
    (RESOURCE, "(gc|garbage collection)( \\w+)? (time|duration|pauses?|seconds)|disk queue"),
    (LATENCY, _TIME),
    (ERRORS, "errors?|errs?|5xx|failures?|failed|faults?|exceptions?|timeouts|deadlocks|throttles"),
    (
        BACKLOG,
        "lag|backlog|behind|queue (depth|length|size|messages)|queued|pending|waiting|unacked"
        "|unacknowledged|undelivered|messages (ready|visible)|age of oldest|iterator age"
        "|oldest (\\w+ )?age|replication delay",
    ),
    (
        RESOURCE,
        "cpu|cpuutilization|iops|io|iowait|throttled"
        "|load ?(1|5|15|average|avg)|(?<!memory )pressure|busy"
        "|(disk|volume) (reads?|writes?|written|utili[sz]ation|ops|operations)|swap (in|out)"
        "|(allocs?|allocated|mallocs|frees) (bytes )?total",
    ),
    (TRAFFIC, "(new|accepted|opened|received) connections?|connections? (accepted|received|total)"),
    (SPACE, f"{_STORE}|goroutines|threads|numbackends|connected clients"),
    (RESOURCE, "utili[sz]ation|saturation"),
    (UNKNOWN, "active|flight|inflight|concurrent|size|dropped|drop|rejected|slow|retried|deleted"),
    (LATENCY, f"({_REQUESTS}|http) (milli)?seconds$|({_REQUESTS}) (ms|p (50|75|90|95|99))"),
    (UNKNOWN, f"({_REQUESTS}) (milli)?seconds"),
    (
        TRAFFIC,
        f"{_REQUESTS}|rps|qps|tps|throughput|traffic|workload|bandwidth|ingress"
        "|network (receive|transmit|in|out)",
    ),
]
_PATTERNS = [(kind, re.compile(rf"\b(?:{words})\b")) for kind, words in _NAMES]


def column(field: str, kinds: np.ndarray) -> np.ndarray:
    """One field of the table, for each of these codes."""
    return np.array([getattr(kind, field) for kind in TABLE])[kinds]


def infer_kind(name: Name) -> str:
    """From the words of a Prometheus, OpenTelemetry or cloud name. A doubtful one is unknown."""
    words = words_of(name).replace("network io", "network in")
    return KINDS[next((kind for kind, pattern in _PATTERNS if pattern.search(words)), UNKNOWN)]


def may_be_fullness(name: Name) -> bool:
    """Names that give no unit, and that usually stand for a share if their values stay under 1."""
    return bool(re.search(r"\b(disk|filesystem|fs|volume|pool)\b|^node memory$", words_of(name)))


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

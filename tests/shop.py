"""A made-up web shop as Prometheus shows it: counted requests, rate windows and absent errors.

It shares no code with the package's simulator. A fault leaves the noise of other rows as it is.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

CALLS = {  # callers come before their callees, with the calls that one request makes
    "gateway": {"catalog": 0.7, "cart": 0.3, "checkout": 0.1},
    "checkout": {"cart": 1.0, "payment": 1.0},
    "catalog": {"postgres": 0.8},
    "cart": {"postgres": 0.3, "redis": 0.9},
    "payment": {},
    "postgres": {},
    "redis": {},
}
GRAPH = pd.DataFrame([(a, b) for a in CALLS for b in CALLS[a]], columns=["source", "target"])
REQUESTS = "http_server_requests:rate"
LATENCY = "http.server.request.duration.p95"
ERRORS = "http_5xx:rate"
CPU = "container_cpu_usage_cores"
MEMORY = "container_memory_working_set_bytes"
PODS = "kube_deployment_status_replicas_available"
START = pd.Timestamp("2026-09-07", tz="Europe/Lisbon")  # a Monday


class Fault(NamedTuple):
    """``what`` is "failing", "silent" or "frozen", or a metric that ``size`` multiplies."""

    service: str | None  # None for all
    hour: float
    hours: float
    what: str
    size: float = 1.0
    is_gradual: bool = False

    @property
    def start(self):
        return at(self.hour)

    @property
    def end(self):
        return at(self.hour + self.hours)


def at(hour):
    return START + pd.Timedelta(hours=hour)


def record(hours, faults=(), seed=0, step="2min", weekend=1.0):
    index = pd.date_range(START, at(hours), freq=step, inclusive="left")
    clock, seconds = np.asarray((index - START) / pd.Timedelta("1h")), pd.Timedelta(step).seconds
    sizes, streams = np.random.default_rng(seed), iter(np.random.default_rng(seed).spawn(99))

    def chance():
        return next(streams).random(len(index))

    def effect(service, what, usual=1.0):
        values = np.full(len(index), usual)
        for f in faults:
            if f.what == what and f.service in (service, None):
                rows = (index >= f.start) & (index < f.end)
                progress = (clock[rows] - f.hour) / f.hours if f.is_gradual else 1
                values[rows] = usual + (f.size - usual) * progress
        return values

    def rate(mean):
        counts = pd.Series(stats.poisson.ppf(chance(), mean * seconds))
        return counts.rolling(2, min_periods=1).mean().to_numpy() / seconds

    evening = np.exp(0.6 * np.sin((clock - 13) * np.pi / 12) + 0.15 * np.sin(clock * np.pi / 6))
    mood = (
        pd.Series([0, *chance()[1:] - 0.5])
        .ewm(halflife=3600 / seconds, adjust=False)
        .mean()
        .to_numpy()
    )
    rest = pd.Series(index.day_of_week > 4).ewm(halflife=3600 / seconds).mean().to_numpy()
    load = dict.fromkeys(CALLS, 0.0)
    load["gateway"] = 80 * evening * np.exp(mood) * weekend**rest
    for service, callees in CALLS.items():
        load[service] = load[service] * effect(service, REQUESTS)
        for callee, n_calls in callees.items():
            load[callee] = load[callee] + n_calls * load[service]

    latency, failing, columns = {}, {}, {}
    for service, callees in reversed(CALLS.items()):
        is_silent = effect(service, "silent", 0.0) > 0
        own = sizes.uniform(0.01, 0.08) * effect(service, LATENCY)
        latency[service] = own + sum(n * latency[callee] for callee, n in callees.items())
        passed_on = sum(0.8 * n * failing[callee] for callee, n in callees.items())
        failing[service] = np.minimum(effect(service, "failing", 0.0) + passed_on + is_silent, 1)
        errors = rate(load[service] * (failing[service] + sizes.choice([0, 3e-6, 1e-3])))
        garbage = (clock * sizes.uniform(1, 3)) % 1
        metrics = {
            REQUESTS: rate(load[service]),
            LATENCY: latency[service] * stats.gamma.ppf(chance(), 60) / 60,
            ERRORS: np.where(errors > 0, errors, np.nan),
            CPU: (0.05 + 0.004 * load[service]) * (0.9 + 0.2 * chance()) * effect(service, CPU),
            MEMORY: sizes.uniform(2e8, 9e8) * (1 + 0.1 * garbage) * effect(service, MEMORY),
            PODS: np.round(6 * effect(service, PODS)),
        }
        is_fresh = effect(service, "frozen", 0.0) == 0
        shown = np.maximum.accumulate(np.arange(len(index)) * is_fresh)
        for metric, values in metrics.items():
            columns[service, metric] = np.where(is_silent, np.nan, values[shown])
    return pd.DataFrame(columns, index).dropna(axis=1, how="all")

import numpy as np
import pandas as pd
import pytest
from helpers import quick

from skstgcl._validation.kinds import infer_kind

NAMES = {
    "latency": "latency p99_latency_ms http.server.request.duration TargetResponseTime Duration "
    "grpc_server_rtt",
    "errors": "errors http_5xx_rate HTTPCode_Target_5XX_Count failed_requests error_ratio",
    "success": "availability success_rate PodSuccessRate(%)",
    "capacity": "ready_pods kube_deployment_status_replicas_available HealthyHostCount up",
    "traffic": "requests http_requests_total RequestCount qps http_request_duration_seconds_count "
    "container_network_receive_bytes_total",
    "resource": "cpu CPUUtilization container_memory_working_set_bytes jvm.memory.used "
    "go_goroutines",
    "unknown": "m07 node_memory_MemAvailable_bytes cpu_idle error_budget_remaining memory_limit "
    "http_4xx UnHealthyHostCount http_request_duration_seconds_sum kube_pod_cpu_requests "
    "cache_hits terror http_requests_in_flight",
}


@pytest.mark.parametrize("kind", NAMES)
def test_usual_names(kind):
    assert [name for name in NAMES[kind].split() if infer_kind(name) != kind] == []


@pytest.mark.parametrize(
    ("kinds", "taken_for", "alarms"),
    [
        ("auto", "latency", [True, False]),
        ({"latency": "success"}, "success", [False, True]),
        (None, "unknown", [True, True]),
    ],
)
def test_the_kind_decides_the_direction(kinds, taken_for, alarms):
    values = np.random.default_rng(0).normal(100, 2, (700, 3))
    X = pd.DataFrame(values, columns=["a__latency", "b__latency", "b__other"])
    detector = quick(metric_kinds=kinds).fit(X[:600])
    assert detector.metric_kinds_ == {"latency": taken_for, "other": "unknown"}
    changed = (X[600:620] * [factor, 1, 1] for factor in (3, 0.2))
    assert [len(detector.incidents(rows)) == 1 for rows in changed] == alarms

import numpy as np
import pandas as pd
import pytest
from helpers import quick

from skstgcl._validation.kinds import KINDS, infer_kind

# From Prometheus's exporters, OpenTelemetry's conventions and CloudWatch.
NAMES = {
    "latency": "latency p99_latency_ms http.server.request.duration TargetResponseTime Duration "
    "grpc_server_rtt ReadLatency IntegrationLatency SuccessfulRequestLatency "
    "db.client.operation.duration probe_duration_seconds Latency/p99",
    "errors": "errors http_5xx_rate HTTPCode_Target_5XX_Count failed_requests error_ratio "
    "5XXError SystemErrors Throttles StatusCheckFailed TargetConnectionErrorCount "
    "node_network_receive_errs_total pg_stat_database_deadlocks db.client.connection.timeouts "
    "redis_keyspace_misses_total",
    "success": "availability success_rate PodSuccessRate(%) probe_success latency_apdex",
    "capacity": "ready_pods kube_deployment_status_replicas_available HealthyHostCount up pg_up "
    "GroupInServiceInstances RunningTaskCount k8s.replicaset.pods.available",
    "traffic": "requests http_requests_total RequestCount qps http_request_duration_seconds_count "
    "container_network_receive_bytes_total NetworkIn Invocations redis_commands_processed_total "
    "NumberOfMessagesSent IncomingRecords pg_stat_database_xact_commit system.network.io "
    "nginx_connections_accepted NewConnectionCount Latency/SampleCount",
    "resource": "cpu CPUUtilization node_load5 ReadIOPS DiskWriteBytes DiskQueueDepth "
    "node_disk_io_time_seconds_total node_disk_utilization jvm.gc.duration go_gc_duration_seconds "
    "container_cpu_cfs_throttled_periods_total go_memstats_alloc_bytes_total",
    "space": "container_memory_working_set_bytes jvm.memory.used go_goroutines MemoryUtilization "
    "process_open_fds DatabaseConnections SwapUsage system.filesystem.utilization "
    "kubelet_volume_stats_used_bytes mysql_global_status_threads_connected redis_connected_clients "
    "hikaricp_connections_active JVMMemoryPressure disk_used_percent",
    "headroom": "FreeableMemory FreeStorageSpace node_memory_MemAvailable_bytes heap_available "
    "node_filesystem_avail_bytes node_filesystem_files_free CPUCreditBalance BurstBalance "
    "kubelet_volume_stats_available_bytes rabbitmq_disk_space_available_bytes "
    "error_budget_remaining hikaricp_connections_idle",
    "backlog": "kafka_consumergroup_lag ReplicaLag queue_depth rabbitmq_queue_messages_ready "
    "ApproximateNumberOfMessagesVisible ApproximateAgeOfOldestMessage IteratorAge SurgeQueueLength "
    "mysql_slave_status_seconds_behind_master hikaricp_connections_pending UnHealthyHostCount "
    "UnderReplicatedPartitions kube_deployment_status_replicas_unavailable",
    "hit_ratio": "cache_hit_ratio CacheHitRate BufferCacheHitRatio pg_heap_hit_ratio",
    "unknown": "m07 cpu_idle memory_limit http_4xx http_request_duration_seconds_sum "
    "kube_pod_cpu_requests cache_hits terror http_requests_in_flight node_memory_MemTotal_bytes "
    "process_max_fds process_start_time_seconds node_filesystem_size_bytes",
}


@pytest.mark.parametrize("kind", KINDS)
def test_usual_names(kind):
    found = {name: infer_kind(name) for name in NAMES[kind].split()}
    assert found == dict.fromkeys(found, kind)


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

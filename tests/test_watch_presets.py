"""The presets on the set-ups that differ from the plainest, and what ``--check`` says of them."""

import numpy as np
import pandas as pd
import pytest
import servers

from skstgcl.watch.check import check
from skstgcl.watch.config import read_config
from skstgcl.watch.source import Source
from skstgcl.watch.watcher import Watcher

END = pd.Timestamp("2026-01-05", tz="UTC")
FLAGS = ["--web.enable-remote-write-receiver", "--enable-feature=native-histograms"]


def counter(name, rise, labels, interval=15):
    seconds = np.arange(-3607, 0, interval)
    return {"__name__": name} | labels, END.timestamp() + seconds, rise * (seconds + 4000)


def histogram(name, job, failure=None, bound="1", interval=15, **more):
    """Of 20 requests a second, all faster than ``bound``, 2 have the labels ``failure``."""
    parts = [("bucket", 20, {"le": bound}), ("bucket", 20, {"le": "+Inf"})]
    parts += [("count", 18, {"route": "a"}), ("count", 2, failure or {"route": "b"})]
    common = {"job": job} | more
    return [counter(f"{name}_{end}", n, common | labels, interval) for end, n, labels in parts]


def native(name, job, failure):
    return [counter(name, n, {"job": job, "le": "native"} | x) for n, x in [(18, {}), (2, failure)]]


HTTP, OTEL = "http_request_duration_seconds", "http_server_request_duration_seconds"
SERIES = [
    *histogram(HTTP, "fastapi", bound="10"),
    *histogram("http_request_duration_highr_seconds", "fastapi"),
    counter("http_requests_total", 18, {"job": "fastapi", "status": "2xx"}),
    counter("http_requests_total", 2, {"job": "fastapi", "status": "5xx"}),
    *histogram(HTTP, "no status"),
    *histogram(HTTP, "slow", {"code": "500"}, interval=120),
    *native(HTTP, "native", {"code": "500"}),
    *histogram(OTEL, "error type", {"error_type": "timeout"}),
    *histogram(OTEL, "both marks", {"error_type": "503", "http_response_status_code": "503"}),
    *histogram("http_server_duration_milliseconds", "older", {"http_status_code": "500"}, "1000"),
    *histogram("http_server_request_duration", "no unit", {"error_type": "timeout"}),
    *histogram("http.server.request.duration", "dots", {"http.response.status_code": "500"}),
    *histogram("http.server.duration", "older dots", {"http.status_code": "500"}, "1000"),
    *native(OTEL, "otel native", {"error_type": "timeout"}),
    *(
        counter("container_cpu_usage_seconds_total", n, {"container": "api", "image": "i"} | scope)
        for n, scope in [(1, {"namespace": "prod"}), (3, {"namespace": "test"})]
    ),
]


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with servers.prometheus(tmp_path_factory.mktemp("prometheus"), {}, flags=FLAGS) as server:
        servers.remote_write(server.ready().url, SERIES)
        yield server.url


@pytest.fixture
def source(prometheus, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def source(lines):
        (path := tmp_path / "watch.toml").write_text(f'url = "{prometheus}"\n{lines}')
        return Source(read_config(path))

    return source


def row(source):
    return source.found(pd.DatetimeIndex([END])).iloc[0].round(6)


def remarks(source):
    findings = check(source, END + source.config.delay)
    return "\n".join(findings.remarks + findings.faults)


def test_each_form_gives_the_same_figures(source):
    presets = '["http", "http_native", "opentelemetry", "opentelemetry_native"]'
    found = row(source(f'presets = {presets}\nwindow = "6min"'))
    jobs = {labels["job"] for labels, _, _ in SERIES if "job" in labels}
    assert {job: found[job].tolist() for job in jobs} == {
        job: [0.975 if "native" in job else 0.95, 20, 2][: 2 if job == "no status" else 3]
        for job in jobs
    }


def test_check_names_each_mismatch(source):
    said = remarks(source('presets = ["http", "opentelemetry", "cadvisor"]'))
    for text in [
        """presets.http misses 'native', whose histograms are native. Add "http_native" to""",
        "presets.opentelemetry misses 'otel native'",
        "presets.http sees no errors of 'no status', whose",
        "presets.http: 'slow' is scraped about every 1",
        'Set window = "6min"',
        "queries.http_requests has many gaps for 'slow'",
        "presets.cadvisor takes 'api' of several namespaces for one service",
        'Set service = ["namespace", "service"]',
        "queries.container_memory finds no series. It will count as down",
        "queries.container_throttled finds no series. That is usual.",
    ]:
        assert text in said
    assert "none has the label 'app'" in remarks(source('presets.opentelemetry = "app"'))


def test_a_watcher_logs_them_and_is_not_ready_without_a_model(source, caplog):
    watcher = Watcher(source('presets = ["cadvisor"]').config)
    watcher.tick(END)
    assert "takes 'api' of several namespaces" in caplog.text
    assert watcher.exporter.unreadiness() == "It has no model yet."


def test_its_advice_mends_them(source):
    mended = source('presets = ["http", "http_native"]\nwindow = "6min"')
    assert [line[:27] for line in remarks(mended).splitlines() if line.startswith("presets")] == [
        "presets.http sees no errors"
    ]
    assert "gaps" not in remarks(mended)
    apart = source('presets = ["cadvisor"]\nservice = ["namespace", "service"]')
    assert row(apart).droplevel("metric").to_dict() == {"prod/api": 1, "test/api": 3}
    assert "several namespaces" not in remarks(apart)

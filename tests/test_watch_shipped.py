"""The presets, the dashboard and the manual's blocks, as Prometheus itself reads them."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import servers

from skstgcl._validation.kinds import infer_kind
from skstgcl.cli import main
from skstgcl.cli._arguments import make_parser
from skstgcl.watch.config import read_config
from skstgcl.watch.source import Source

END = pd.Timestamp("2026-01-05", tz="UTC")
SECONDS = np.arange(-600, 1, 15)
POD = 'container="api",image="i",pod="p"'
RISES = {
    **{
        f'{name}_duration_seconds_{series},job="api",app="shop"}}': rise
        for name, status in [
            ("http_request", "code"),
            ("http_server_request", "http_response_status_code"),
        ]
        for series, rise in [
            ('bucket{le="1"', 20),
            ('bucket{le="+Inf"', 20),
            (f'count{{{status}="200"', 18),
            (f'count{{{status}="503"', 2),
        ]
    },
    f"container_cpu_usage_seconds_total{{{POD}}}": 0.5,
    'container_cpu_usage_seconds_total{image="pause",pod="p"}': 9,
    f"container_cpu_cfs_throttled_periods_total{{{POD}}}": 1,
    f"container_cpu_cfs_periods_total{{{POD}}}": 10,
    'node_cpu_seconds_total{instance="host",mode="idle"}': 0.75,
    'node_disk_io_time_seconds_total{instance="host"}': 0.2,
}
LEVELS = {
    f"container_memory_working_set_bytes{{{POD}}}": 1000,
    'node_memory_MemAvailable_bytes{instance="host"}': 6,
    'node_memory_MemTotal_bytes{instance="host"}': 10,
    'node_filesystem_avail_bytes{instance="host",fstype="ext4"}': 1,
    'node_filesystem_size_bytes{instance="host",fstype="ext4"}': 10,
}
EXPECTED = {
    **{
        ("api", f"{prefix}_{metric}"): pair
        for prefix in ("http", "server")
        for metric, pair in [
            ("latency", ("latency", 0.95)),
            ("requests", ("traffic", 20)),
            ("errors", ("errors", 2)),
        ]
    },
    ("api", "container_cpu"): ("resource", 0.5),
    ("api", "container_memory"): ("space", 1000),
    ("api", "container_throttled"): ("resource", 0.1),
    ("host", "node_cpu"): ("resource", 0.25),
    ("host", "node_memory"): ("space", 0.4),
    ("host", "node_disk_utilization"): ("resource", 0.2),
    ("host", "node_filesystem"): ("space", 0.9),
}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    series = {name: rise * (SECONDS + 1000) for name, rise in RISES.items()}
    series |= {name: level + 0 * SECONDS for name, level in LEVELS.items()}
    scrapes = {name: (END.timestamp() + SECONDS, values) for name, values in series.items()}
    with servers.prometheus(tmp_path_factory.mktemp("prometheus"), scrapes) as server:
        yield server.ready().url


@pytest.fixture
def shipped(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def shipped(name):
        with pytest.raises(SystemExit, match="0"):
            main(["watch", "--print", name])
        return capsys.readouterr().out

    return shipped


def row(text):
    Path("watch.toml").write_text(text)
    return Source(read_config(Path("watch.toml"))).found(pd.DatetimeIndex([END])).iloc[0]


def test_each_preset_gives_the_right_values_and_kinds(prometheus, shipped):
    presets = '["http", "opentelemetry", "cadvisor", "node_exporter"]'
    found = row(f'url = "{prometheus}"\npresets = {presets}')
    assert {name: (infer_kind(name[1]), round(x, 6)) for name, x in found.items()} == EXPECTED


@pytest.mark.parametrize(
    ("lines", "service"),
    [
        ('presets.http = "app"', "shop"),
        ('presets = ["http"]\nservice = "job"', "api"),
        ('presets = ["http"]\nservice = ["app", "service"]', "shop/api"),
    ],
)
def test_a_preset_takes_other_labels(prometheus, shipped, lines, service):
    assert set(row(f'url = "{prometheus}"\n{lines}').index.unique("service")) == {service}


def test_the_first_configuration_works(prometheus, shipped):
    assert len(row(shipped("config").replace("http://localhost:9090", prometheus))) == 7


def test_the_dashboard_and_the_rules_ask_for_what_is_exported(prometheus, shipped):
    dashboard = json.loads(shipped("dashboard"))
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert any("skstgcl_incident" in query for query in queries)
    for query in queries:
        assert servers.fetch(f"{prometheus}/api/v1/query", query=query.replace("$__range", "1h"))
    manual = (Path(__file__).parents[1] / "docs" / "watch.md").read_text()
    # test_watch.py holds the manual's table to the exporter.
    for name in re.findall(r"skstgcl_\w+", " ".join([*queries, shipped("rules")])):
        assert f"`{name}`" in manual


def test_the_blocks_of_the_manual(shipped, monkeypatch):
    docs = Path(__file__).parents[1] / "docs"
    manual = (docs / "watch.md").read_text() + (docs / "backtest.md").read_text()
    blocks = {
        kind: re.findall(rf"```{kind}\n(.*?)```", manual, re.DOTALL)
        for kind in ("sh", "toml", "yaml")
    }
    for line in "".join(blocks["sh"]).splitlines():
        if "--print" not in line:
            make_parser().parse_args(line.split()[1:])
    monkeypatch.setenv("PROMETHEUS_TOKEN", "token")
    for block in blocks["toml"]:
        Path("watch.toml").write_text(block)
        assert read_config(Path("watch.toml")).queries
    Path("skstgcl.rules.yml").write_text(shipped("rules"))
    for block, checker in zip(
        blocks["yaml"], ["promtool check config", "amtool check-config"], strict=True
    ):
        Path("block.yml").write_text(block)
        name, *arguments = checker.split()
        subprocess.run([servers.program(name), *arguments, "block.yml"], check=True)

"""The watcher's port."""

import socket
from contextlib import ExitStack
from types import SimpleNamespace

import prometheus_client
import pytest
import requests
from servers import PATIENCE

from skstgcl.watch import endpoints


@pytest.fixture
def faults():
    return {}


@pytest.fixture
def port(faults, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    registry = prometheus_client.CollectorRegistry()
    prometheus_client.Gauge("answer", "", registry=registry).set(42)
    probes = {"/-/ready": lambda: faults.get("ready")}
    with endpoints.serving(("127.0.0.1", 0), registry, probes) as port:
        yield port


def get(port, path):
    reply = requests.get(f"http://127.0.0.1:{port}{path}", timeout=PATIENCE)
    return reply.status_code, reply.text


def test_a_probe_gives_its_reason(port, faults):
    assert get(port, "/-/ready") == (200, "OK\n")
    faults["ready"] = "It has no model yet."
    assert get(port, "/-/ready") == (503, "It has no model yet.\n")


def test_a_step_that_hangs_is_not_healthy(monkeypatch):
    monkeypatch.setattr(endpoints, "time", clock := SimpleNamespace(monotonic=lambda: 0))
    pulse = endpoints.Pulse(60)
    clock.monotonic = lambda: 61
    assert pulse.fault() == "One step has taken 61 s."
    pulse.beat()
    assert pulse.fault() is None


def test_idle_connections_give_way_to_a_scrape(port, monkeypatch):
    monkeypatch.setattr(endpoints._Handler, "timeout", None)
    with ExitStack() as stack:
        address = "127.0.0.1", port
        idle = [stack.enter_context(socket.create_connection(address, 20)) for _ in range(100)]
        assert "answer 42" in get(port, "/metrics")[1]
        assert [connection.recv(1) for connection in idle[:60]] == [b""] * 60


def test_an_idle_connection_is_closed(port, monkeypatch):
    monkeypatch.setattr(endpoints._Handler, "timeout", 0.01)
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as idle:
        assert idle.recv(1) == b""

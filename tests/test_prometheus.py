"""Queries to a real Prometheus, and to a stand-in for the replies that are hard to provoke."""

import base64
import json
import logging
import re
import shutil
import socket
import subprocess
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests

from skstgcl.io import query_prometheus, read_metrics

TIMES = pd.date_range("2026-01-05", periods=11_500, freq="min", tz="UTC")
MINUTE = np.arange(len(TIMES))
SERIES = {
    'memory_bytes{service="api",pod="a"}': MINUTE % 100,
    'memory_bytes{service="api",pod="b"}': MINUTE % 100 + 10,
    'memory_bytes{service="db",pod="c"}': np.where(MINUTE == 5, np.nan, MINUTE),
    'http_requests_total{service="api",pod="a",code="200"}': 120 * (MINUTE % 10_000 + 1),
    'http_requests_total{service="api",pod="a",code="500"}': 60 * MINUTE,
}
HOUR = {"start": TIMES[0], "end": TIMES[60]}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        pytest.skip("Prometheus is not installed")
    folder = tmp_path_factory.mktemp("prometheus")
    seconds = TIMES.as_unit("s").asi8
    lines = [
        f"{name} {x} {t}\n" for name in SERIES for x, t in zip(SERIES[name], seconds, strict=True)
    ]
    (folder / "samples").write_text("".join(lines) + "# EOF\n")
    (folder / "prometheus.yml").write_text("scrape_configs: []\n")
    backfill = (
        "promtool tsdb create-blocks-from openmetrics --max-block-duration=2000h samples data"
    )
    subprocess.run(backfill.split(), cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [
        "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--storage.tsdb.retention.time=100y",
        f"--web.listen-address={address}",
    ]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            log = ""
            while "Server is ready" not in log:
                line = server.stderr.readline()
                assert line, log
                log += line
            yield f"http://{address}"
        finally:
            server.kill()


def test_a_range_longer_than_one_request_may_be(prometheus):
    form = {"query": "memory_bytes", "start": TIMES[0].timestamp(), "end": TIMES[-1].timestamp()}
    refusal = requests.get(f"{prometheus}/api/v1/query_range", form | {"step": 60}, timeout=30)
    assert "11,000" in refusal.json()["error"]

    queries = {"memory": "memory_bytes", "served": 'http_requests_total{code="200"}'}
    frame = query_prometheus(prometheus, queries, start=TIMES[0], end=TIMES[-1])
    assert list(frame.index) == list(TIMES)
    assert list(frame.columns) == [("api", "memory"), ("db", "memory"), ("api", "served")]
    np.testing.assert_array_equal(frame["api", "memory"], MINUTE % 100 + 5)
    np.testing.assert_array_equal(frame["db", "memory"], np.where(MINUTE == 5, np.nan, MINUTE))
    # The counter restarts where two requests meet.
    np.testing.assert_array_equal(frame["api", "served"], np.where(MINUTE == 0, np.nan, 2))


def test_rates_agree_with_promql(prometheus):
    queries = {"ours": "http_requests_total", "theirs": "sum by (service) (irate(%s[90s]))"}
    queries["theirs"] %= queries["ours"]
    span = {"start": TIMES[9990], "end": TIMES[10_010]}
    with pytest.raises(ValueError, match="differ in 'code'"):
        query_prometheus(prometheus, queries, **span)
    frame = query_prometheus(prometheus, queries, replica="code", **span)["api"][1:]
    assert frame.ours.tolist() == frame.theirs.tolist() == [3] * 20


def test_a_saved_reply_gives_the_same_frame(prometheus, tmp_path):
    form = {"query": "memory_bytes", "step": 60} | {k: t.timestamp() for k, t in HOUR.items()}
    saved = tmp_path / "reply.json"
    saved.write_bytes(requests.get(f"{prometheus}/api/v1/query_range", form, timeout=30).content)
    queried = query_prometheus(prometheus, {"memory_bytes": "memory_bytes"}, **HOUR)
    pd.testing.assert_frame_equal(read_metrics(saved), queried)


def test_a_later_query_is_like_the_first(prometheus):
    queries = {"memory": "memory_bytes"}
    first = query_prometheus(
        prometheus, queries, step="5min", service="pod", timezone="Asia/Tokyo", **HOUR
    )
    later = query_prometheus(
        prometheus, queries, start="2026-01-05 09:41:07", end="2026-01-05 09:46", like=first
    )
    pd.testing.assert_frame_equal(later, first[9:10])


def test_faults_of_a_query(prometheus):
    with pytest.raises(ValueError, match=r"for 'broken': bad_data: .*parse error"):
        query_prometheus(prometheus, {"broken": "sum("}, **HOUR)
    with pytest.raises(ValueError, match="'all' has no label 'service'"):
        query_prometheus(prometheus, {"all": "sum(memory_bytes)"}, **HOUR)
    with pytest.warns(UserWarning, match="'typo' found no series"):
        query_prometheus(prometheus, {"typo": "memroy", "memory": "memory_bytes"}, **HOUR)
    with pytest.raises(ConnectionError, match=r"404 .* check url"):
        query_prometheus(f"{prometheus}/prefix", {"memory": "memory_bytes"}, **HOUR)


def test_the_manual(prometheus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[1] / "docs" / "files.md").read_text()
    (block,) = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(block.replace("http://localhost:9090", prometheus), names)
    assert names["history"]["api", "requests"].median() == pytest.approx(3)
    pd.testing.assert_frame_equal(read_metrics("history.parquet"), names["history"])


@pytest.fixture
def stand_in():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.seen.append(self.headers["Authorization"])
            self.send_response(server.status)
            self.send_header("Location", server.url)
            self.end_headers()
            result = [{"metric": {"service": "api"}, "values": [[time.time() // 60 * 60, "1"]]}]
            data = {"resultType": "matrix", "result": result}
            reply = {"status": "success", "data": data, "warnings": ["a store is down"]}
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.seen, server.url = 200, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("way", ["auth", "headers", "url"])
def test_credentials_are_sent_and_never_shown(stand_in, caplog, way):
    caplog.set_level(logging.DEBUG)
    word = "open-sesame"
    token = base64.b64encode(f"user:{word}".encode()).decode()
    arguments = {"url": stand_in.url, "queries": {"up": "up"}, **HOUR} | {
        "auth": {"auth": ("user", word)},
        "headers": {"headers": {"Authorization": f"Basic {token}"}},
        "url": {"url": stand_in.url.replace("//", f"//user:{word}@")},
    }[way]
    with pytest.warns(UserWarning, match="for 'up': a store is down"):
        shown = repr(query_prometheus(**arguments).attrs)
    for stand_in.status, advice in [(401, "Check auth"), (307, "Redirects are not followed")]:
        with pytest.raises(ConnectionError, match=advice) as failure:
            query_prometheus(**arguments)
        shown += "".join(traceback.format_exception(failure.value))
    assert stand_in.seen == [f"Basic {token}"] * 3
    assert not re.search(f"{word}|{token}", shown + caplog.text)


def test_a_malformed_header_is_not_quoted(stand_in):
    headers = {"Authorization": "Bearer open-sesame\n"}
    with pytest.raises(ValueError, match="line break") as failure:
        query_prometheus(stand_in.url, {"up": "up"}, headers=headers, **HOUR)
    assert "sesame" not in "".join(traceback.format_exception(failure.value))


def test_a_server_that_is_silent_and_then_gone():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(TimeoutError, match=r"timeout=0\.05 s"):
            query_prometheus(url, {"up": "up"}, timeout=0.05, **HOUR)
    with pytest.raises(ConnectionError, match="Cannot reach"):
        query_prometheus(url, {"up": "up"}, **HOUR)


@pytest.mark.parametrize(
    ("span", "message"),
    [
        ({"start": TIMES[9], "end": TIMES[0]}, "holds 0 steps"),
        ({"start": "1970", "step": "1s"}, "must hold 1 to"),
        ({"start": 1768471200}, "must be times"),
    ],
)
def test_a_wrong_range_sends_nothing(stand_in, span, message):
    with pytest.raises(ValueError, match=message):
        query_prometheus(stand_in.url, {"up": "up"}, **span)
    assert not stand_in.seen

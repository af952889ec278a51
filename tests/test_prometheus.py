"""Queries to a real Prometheus, and to a stand-in for the replies that are hard to provoke."""

import base64
import contextlib
import json
import logging
import re
import socket
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote_plus

import numpy as np
import pandas as pd
import pytest
import requests
import servers

from skstgcl import _http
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


def scraped(first, last, interval, rate=7):
    """A counter's seconds after the first time, and its values."""
    seconds = np.arange(first, last, interval)
    return seconds, rate * (seconds - first + 20)


INTERVALS = [15, 45, 60, 90, 120, 240]
SCRAPES = {name: (60 * MINUTE, values) for name, values in SERIES.items()} | {
    **{f'steady_total{{service="every {n}"}}': scraped(n % 13, 3700, n) for n in INTERVALS},
    'deployed_total{service="api",pod="stays"}': scraped(0, 3700, 60),
    'deployed_total{service="api",pod="old"}': scraped(0, 1200, 60),
    'deployed_total{service="api",pod="new"}': scraped(1200, 3700, 60),
    'bursts_total{service="api"}': (60 * MINUTE[:61], 600 * (MINUTE[:61] // 2)),
    'stalled_total{service="api"}': (120 * MINUTE[:31], 840 * np.minimum(MINUTE[:31], 20)),
    'sessions_total{service="api"}': (60 * MINUTE[:61], 300 + MINUTE[:61] * 7 % 11),
    'wait_seconds_count{service="api"}': scraped(0, 3700, 60),
    'backlog{service="api",namespace="prod",pod="p"}': scraped(0, 3700, 60, rate=0),
    'backlog{service="api",namespace="test",pod="t"}': scraped(0, 3700, 60),
    **{f'crowd{{service="s{n}"}}': (60 * MINUTE[:2000], n + MINUTE[:2000]) for n in range(30)},
}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between retries, which are noted and not taken."""
    pauses = []
    clock = SimpleNamespace(sleep=pauses.append, monotonic=lambda: time.monotonic() + sum(pauses))
    monkeypatch.setattr(_http, "time", clock)
    return pauses


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    origin = TIMES[0].timestamp()
    scrapes = {name: (origin + seconds, values) for name, (seconds, values) in SCRAPES.items()}
    folder, flags = tmp_path_factory.mktemp("prometheus"), ["--query.max-samples=50000"]
    with servers.prometheus(folder, scrapes, flags=flags) as server:
        yield server.ready().url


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
    frame = query_prometheus(prometheus, queries, replica="code", **span)["api"]
    assert frame.ours.tolist() == frame.theirs.tolist() == [3] * 21
    apart = query_prometheus(prometheus, queries, metric=["__name__", "code"], **span)["api"]
    assert apart.iloc[0].to_dict() == {"ours/200": 2, "ours/500": 1, "theirs": 3}


@pytest.mark.parametrize("step", ["15s", "1min", "5min"])
def test_a_steady_counter_is_steady_at_any_scrape_interval(prometheus, step):
    span = {"start": TIMES[10], "end": TIMES[60], "step": step}
    frame = query_prometheus(prometheus, {"hits": "steady_total"}, **span)
    assert list(frame.index) == list(pd.date_range(TIMES[10], TIMES[60], freq=step))
    assert frame.shape[1] == len(INTERVALS)
    np.testing.assert_allclose(frame, 7)


def test_real_pauses_of_a_counter_are_kept(prometheus):
    queries = {"bursts": "bursts_total", "stalled": "stalled_total"}
    frame = query_prometheus(prometheus, queries, **HOUR)["api"]
    assert frame.bursts[1:].tolist() == [0, 10] * 30
    assert frame.stalled[2:].tolist() == [7] * 40 + [0] * 19


def test_a_replaced_pod_changes_no_rate(prometheus):
    """The server repeats the old pod's last sample for five minutes."""
    frame = query_prometheus(prometheus, {"hits": "deployed_total"}, **HOUR)
    expected = np.where(np.isin(MINUTE[:61], [0, 20]), np.nan, 14)
    np.testing.assert_array_equal(frame["api", "hits"], expected)


@pytest.mark.parametrize("has_history", [True, False])
def test_polling_single_steps_gives_the_rows_of_a_range(prometheus, has_history):
    names = ["steady_total", "deployed_total", "sessions_total", "wait_seconds_count"]
    queries = {name.split("_")[0]: name for name in names}
    history = query_prometheus(prometheus, queries, **HOUR)
    like = history if has_history else None
    polls = [query_prometheus(prometheus, queries, start=t, end=t, like=like) for t in TIMES[18:27]]
    pd.testing.assert_frame_equal(pd.concat(polls), history[18:27], check_freq=False)
    assert polls[-1]["api"].iloc[0].to_dict() == {"deployed": 14, "sessions": 306, "wait": 7}


def test_a_summed_counter_that_is_scraped_slowly(prometheus):
    queries = {"hits": 'sum by (service) (steady_total{service="every 120"})'}
    frame = query_prometheus(prometheus, queries, counters="hits", start=TIMES[9], end=TIMES[30])
    assert frame.squeeze().tolist() == [7] * 22


def test_namespaces_are_told_apart(prometheus):
    queries = {"backlog": "backlog"}
    with pytest.raises(ValueError, match=r"`service=\['namespace', 'service'\]`"):
        query_prometheus(prometheus, queries, **HOUR)
    first = query_prometheus(prometheus, queries, service=["namespace", "service"], **HOUR)
    later = query_prometheus(prometheus, queries, start=TIMES[1], end=TIMES[1], like=first)
    assert later.iloc[0].to_dict() == {("prod/api", "backlog"): 0, ("test/api", "backlog"): 560}


def test_a_range_with_too_many_samples_is_split(prometheus):
    form = {"query": "crowd", "start": TIMES[0].timestamp(), "end": TIMES[1999].timestamp()}
    refusal = requests.get(f"{prometheus}/api/v1/query_range", form | {"step": 60}, timeout=30)
    assert "too many samples" in refusal.json()["error"]

    frame = query_prometheus(prometheus, {"crowd": "crowd"}, start=TIMES[0], end=TIMES[1999])
    frame = frame.droplevel("metric", axis=1)[[f"s{n}" for n in range(30)]]
    np.testing.assert_array_equal(frame, MINUTE[:2000, None] + np.arange(30))
    with pytest.raises(ValueError, match="too many samples"):
        query_prometheus(prometheus, {"crowd": "sum_over_time(crowd[2d:1s])"}, **HOUR)


def test_an_empty_query_that_is_named_in_counters(prometheus):
    queries = {"failures": "absent_failures", "memory": "memory_bytes"}
    with pytest.warns(UserWarning, match="'failures' found no series"):
        first = query_prometheus(prometheus, queries, counters=["failures"], **HOUR)
    assert list(first.columns.unique("metric")) == ["memory"]
    queries["failures"] = 'sum by (service) (http_requests_total{code="500"})'
    later = query_prometheus(prometheus, queries, start=TIMES[5], end=TIMES[5], like=first)
    assert later["api", "failures"].tolist() == [1]
    with pytest.raises(ValueError, match="`counters` names 'typo'"):
        query_prometheus(prometheus, queries, counters=["typo"], **HOUR)


@pytest.mark.parametrize("name", ["memory_bytes", "sessions_total", "stalled_total"])
def test_a_saved_reply_gives_the_same_frame(prometheus, tmp_path, name):
    form = {"query": name, "step": 60} | {k: t.timestamp() for k, t in HOUR.items()}
    saved = tmp_path / "reply.json"
    saved.write_bytes(requests.get(f"{prometheus}/api/v1/query_range", form, timeout=30).content)
    queried = query_prometheus(prometheus, {name: name}, **HOUR)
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


def success(values=("1",), name="up", **more):
    pairs = [[at.timestamp(), value] for at, value in zip(TIMES, values, strict=False)]
    result = [{"metric": {"__name__": name, "service": "api"}, "values": pairs}] if pairs else None
    data = {"resultType": "matrix", "result": result}
    return 200, json.dumps({"status": "success", "data": data} | more)


@pytest.fixture
def stand_in():
    """It gives its ``replies`` in turn, and the last one for ever."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.seen.append(self.headers["Authorization"])
            status, body, *headers = server.replies[: len(server.seen)][-1]
            if status:  # or else it hangs up
                self.send_response(status)
                for header in [("Location", server.url), *headers]:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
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
    stand_in.replies = [success()]
    shown = repr(query_prometheus(**arguments).attrs)
    for status, advice in [(401, "Check auth"), (307, "Redirects are not"), (400, "Bad header")]:
        stand_in.replies = [(status, f"Bad header: Basic {token}")]
        with pytest.raises(ConnectionError, match=advice) as failure:
            query_prometheus(**arguments)
        shown += "".join(traceback.format_exception(failure.value))
    assert stand_in.seen == [f"Basic {token}"] * 4
    assert not re.search(f"{word}|{token}", shown + caplog.text)


@pytest.mark.parametrize(
    "fault",
    [
        (429, "slow down"),
        (503, "no healthy upstream"),
        (502, "<html>Bad Gateway</html>", ("Retry-After", "soon")),
        (500, json.dumps({"status": "error", "errorType": "internal", "error": "store"})),
        (None, ""),
        (200, success()[1][:20], ("Content-Length", "500")),
    ],
    ids=["429", "503", "502", "500", "no reply", "half a reply"],
)
def test_a_passing_fault_is_retried(stand_in, fault):
    stand_in.replies = [fault, fault, success(["5", "6"])]
    assert query_prometheus(stand_in.url, {"up": "up"}, **HOUR).squeeze().tolist() == [5, 6]
    assert len(stand_in.seen) == 3


@pytest.mark.parametrize(
    ("fault", "message", "waits"),
    [
        ((429, "tenant is over its rate\n"), "429 .* tenant is over its rate$", [1, 2, 4]),
        ((429, '{"message": "quota"}', ("Retry-After", "3")), "quota", [3] * 4),
        ((503, "restarting", ("Retry-After", "86400")), "restarting", [30] * 4),
        ((None, ""), "Cannot reach", [1, 2, 4]),
    ],
)
def test_retries_are_bounded(stand_in, pauses, fault, message, waits):
    stand_in.replies = [fault]
    with pytest.raises(ConnectionError, match=message):
        query_prometheus(stand_in.url, {"up": "up"}, timeout=200, **HOUR)
    assert (len(stand_in.seen), pauses) == (5, waits)


def test_the_timeout_counts_the_pauses(stand_in, pauses):
    stand_in.replies = [(503, "restarting", ("Retry-After", "25"))]
    with pytest.raises(ConnectionError, match="restarting"):
        query_prometheus(stand_in.url, {"up": "up"}, **HOUR)
    assert pauses == [25, 25]


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX-Slow: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_reply_that_comes_drop_by_drop_meets_the_timeout(start):
    is_over = threading.Event()

    def drip(request, _):
        with contextlib.suppress(OSError):
            request.wfile.write(start)
            while not is_over.wait(0.01):
                request.wfile.write(b" ")
        return None, ""

    with servers.answering(drip) as address:
        try:
            with pytest.raises(TimeoutError, match=r"no whole reply within timeout=0\.2 s"):
                query_prometheus(f"http://{address}", {"up": "up"}, timeout=0.2, **HOUR)
        finally:
            is_over.set()


def test_a_large_reply_is_asked_for_in_parts_or_refused(prometheus, monkeypatch):
    whole = query_prometheus(prometheus, {"crowd": "crowd"}, **HOUR)
    monkeypatch.setattr(_http, "MOST_BYTES", 10_000)
    pd.testing.assert_frame_equal(query_prometheus(prometheus, {"crowd": "crowd"}, **HOUR), whole)
    monkeypatch.setattr(_http, "MOST_BYTES", 1000)  # which the packed reply is within
    with pytest.raises(ValueError, match="the reply is larger than"):
        query_prometheus(prometheus, {"crowd": "crowd"}, **HOUR)


@pytest.mark.parametrize(
    "message",
    [
        "the total query time range exceeds the limit (err-mimir-max-total-query-length)",
        "the query exceeded the aggregated chunks size limit (limit: 1 bytes)",
        "the query exceeded the maximum number of chunks (limit: 1 chunks)",
        "the estimated number of chunks for the query exceeded the maximum allowed",
        "the query exceeded the maximum allowed estimated amount of memory consumed",
    ],
)
def test_mimirs_limits_split_the_range(stand_in, message):
    refusal = json.dumps({"status": "error", "errorType": "execution", "error": message})
    stand_in.replies = [(422, refusal), success(["5", "6"]), success([])]
    assert query_prometheus(stand_in.url, {"up": "up"}, **HOUR).squeeze().tolist() == [5, 6]


@pytest.mark.parametrize("echo", [str, repr, json.dumps, quote_plus])
def test_a_secret_that_the_server_echoes_is_hidden(stand_in, echo):
    secret = 'open/"sesame"='
    arguments = {"url": stand_in.url, "queries": {"up": "up"}, "auth": ("me", secret), **HOUR}
    said = f"denied {echo(secret)}"
    stand_in.replies = [success(["5", "6"], warnings=[said], infos=[said])]
    with pytest.warns(UserWarning, match="denied") as remarks:
        query_prometheus(**arguments)
    stand_in.replies = [(400, json.dumps({"status": "error", "errorType": said, "error": said}))]
    with pytest.raises(ValueError, match="denied") as failure:
        query_prometheus(**arguments)
    assert "sesame" not in str([failure.value, *(remark.message for remark in remarks)])


def test_a_refusal_in_plain_text_is_passed_on_at_once(stand_in):
    stand_in.replies = [(400, "no tenant was named")]
    with pytest.raises(ConnectionError, match="no tenant was named"):
        query_prometheus(stand_in.url, {"up": "up"}, **HOUR)
    assert len(stand_in.seen) == 1


@pytest.mark.parametrize(
    ("remark", "message"),
    [
        ({"warnings": ["a store is down"]}, "a store is down"),
        ({"infos": ["might not be a counter"]}, "might not be a counter"),
        ({"isPartial": True}, "The reply is partial"),
    ],
)
def test_remarks_become_warnings(stand_in, remark, message):
    stand_in.replies = [success(["5", "6"], **remark)]
    with pytest.warns(UserWarning, match=f"for 'up': {message}"):
        assert query_prometheus(stand_in.url, {"up": "up"}, **HOUR).squeeze().tolist() == [5, 6]


def test_json_that_is_nested_too_deeply():
    with (
        servers.answering(lambda *_: (200, "[" * 500_000)) as address,
        pytest.raises(ConnectionError, match="nested too deeply"),
    ):
        query_prometheus(f"http://{address}", {"memory": "memory_bytes"}, **HOUR)


def test_a_null_result_is_no_series(stand_in):
    stand_in.replies = [success([]), success()]
    with pytest.warns(UserWarning, match="'errors' found no series"):
        frame = query_prometheus(stand_in.url, {"errors": "errors", "up": "up"}, **HOUR)
    assert list(frame.columns) == [("api", "up")]


def test_a_slow_scrape_shows_without_its_times(stand_in):
    stand_in.replies = [success([str(540 * (n // 3)) for n in range(11)], "hits_total")]
    frame = query_prometheus(stand_in.url, {"hits": "hits_total"}, **HOUR)
    np.testing.assert_array_equal(frame.squeeze(), [np.nan] * 3 + [3] * 8)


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

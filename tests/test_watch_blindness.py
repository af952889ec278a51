"""Queries that fail, clocks that jump and refits that hang: it pages on, and says what it lacks."""

import json
import threading
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import quick
from servers import wait_for
from watch_site import ODD, ORIGIN, Site, at, postponed

from skstgcl.watch import clock, feed, review
from skstgcl.watch.background import Background
from skstgcl.watch.source import Source

pytest_plugins = ["watch_fixtures"]
pytestmark = pytest.mark.filterwarnings("ignore:X (lacks|has columns)", "ignore:.* are left out")

FAULTS = {
    "renamed": "requests_by_another_name",
    "refused": "sum(",
    "nameless": "vector(1)",
    "twice": 'latency_seconds or label_replace(2 * latency_seconds, "kind", "b", "", "")',
    "broken": lambda: (500, "no store"),
    "partial": {"warnings": ["receive series from store-1: connection refused"]},
    "marked as partial": {"isPartial": True},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_query_that_is_down_says_so_and_the_others_page(site, proxy, caplog, fault):
    proxy.faults["requests_total"] = FAULTS[fault]
    assert site.go(308).open() == []
    assert (site.go(313).open(), site.down()) == ([("1", ODD)], ["requests"])
    assert caplog.text.count("The query 'requests' is down") == 1
    proxy.faults.clear()
    assert site.go(355).outline() == [("opened", ODD), ("closed", ODD)]
    assert site.down() == []


def test_a_query_that_hangs_holds_up_no_other(site, proxy):
    is_over = threading.Event()
    proxy.faults["requests_total"] = lambda: (is_over.wait() and None, "")
    try:
        site.start('timeout = "2s"').go(313)
    finally:
        is_over.set()
    assert (site.open(), site.down()) == ([("1", ODD)], ["requests"])


def test_a_warning_may_be_harmless(site, proxy):
    proxy.faults["requests_total"] = {"warnings": ["PromQL warning: odd", "the archive is away"]}
    with pytest.warns(UserWarning, match="odd|away"):
        assert site.start('harmless_warnings = ["archive"]').go(302).down() == []


def test_rows_wait_while_all_that_the_model_needs_is_down(site, proxy):
    proxy.faults = dict.fromkeys(["requests_total", "latency_seconds"], FAULTS["partial"])
    assert site.go(320).down() == ["latency", "requests"]
    assert site.watcher.state.stream.last_time == at(300)
    assert "s old" in site.watcher.exporter.unreadiness()
    proxy.faults.clear()
    assert (site.go(321).open(), site.watcher.exporter.unreadiness()) == ([("1", ODD)], None)
    assert pd.Timestamp(site.journal()[0]["start"]) == at(310)


def test_an_incident_does_not_end_because_its_query_fails(site, proxy):
    site.go(315)
    proxy.faults["latency_seconds"] = FAULTS["broken"]
    assert site.go(320).start().go(335).open() == [("1", ODD)]
    proxy.faults.clear()
    assert site.go(355).outline() == [("opened", ODD), ("closed", ODD)]


def test_services_that_die_page_though_a_query_fails(site, proxy):
    site.go(495)
    proxy.faults["latency_seconds"] = FAULTS["refused"]
    assert site.go(510).open()


def test_a_service_that_only_a_failed_query_describes_is_not_dead(site, proxy):
    renamed = """'label_replace(latency_seconds{service="db"}, "service", "%s", "", "") # depth'"""
    steady = """'label_replace(vector(3), "service", "pool", "", "")'"""
    more = f"queue_depth = {renamed % 'mq'}\ncpu = {renamed % 'pool'}\nready_pods = {steady}\n"
    changes = {"[model]": f"{more}[model]"}
    site.start(changes=changes).go(301)
    proxy.faults["depth"] = FAULTS["refused"]
    site.go(302, 308).start(changes=changes).go(320, 355)
    assert site.outline() == [("opened", ODD), ("closed", ODD)]
    assert site.down() == ["queue_depth", "cpu"]


def test_names_that_differ_only_in_case_are_two_services(site, proxy):
    twin = 'label_replace(8 * latency_seconds{service="db"}, "service", "DB", "", "")'
    proxy.faults["latency_seconds"] = f"latency_seconds or {twin}"
    assert (site.go(315).open(), site.down()) == ([("1", ODD)], [])
    assert site.watcher.state.stream.unscored == [("DB", "latency")]
    rows = feed.history(Source(site.watcher.config), at(0), at(300))
    np.testing.assert_allclose(rows["DB", "latency"], 8 * rows["db", "latency"])


def test_a_first_fit_does_without_a_broken_query_heartbeat_and_graph(site, tmp_path_factory):
    more = 'heartbeat = "up{"\ngraph = {query = "(", source = "a", target = "b"}'
    site = Site(tmp_path_factory.mktemp("new"), site.url)
    with pytest.warns(UserWarning, match="heartbeat fails|no new call graph"):
        site.start(more, {"errors_per_second": "sum("}).go(300, 313)
    assert (site.open(), site.down()) == ([("1", ODD)], ["errors"])


def test_a_refit_waits_for_a_query_that_the_model_has(site, proxy, caplog):
    old = postponed(site).watcher.state.detector
    proxy.faults["requests_total"] = FAULTS["refused"]
    assert site.refit().watcher.state.detector is old
    assert "the refit failed. Prometheus, for 'requests'" in caplog.text


def test_a_refit_that_hangs_is_ended(site, caplog):
    def hanging(seconds, *_):
        assert seconds == 3600
        return Background(0.05, time.sleep, 600)

    postponed(site, in_background=hanging).watcher.state.refit_at = ORIGIN
    refit = site.go(315).watcher._refit
    wait_for(refit.is_done)
    assert site.go(316).value("refit_failures_total") == 1
    assert "longer than refit_timeout" in caplog.text
    assert not refit._process.is_alive()


def test_services_that_come_and_go_do_not_speak_against_a_new_model():
    times = pd.date_range(ORIGIN, periods=1200, freq="min")
    lives = dict.fromkeys(["web", "db"], (0, 1200)) | {
        f"job-{n}": (start, start + 260) for n, start in enumerate(range(500, 900, 100))
    }
    columns = pd.MultiIndex.from_product([list(lives), ["latency", "requests"]])
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(0, 0.03, (1200, 12)), times, columns)
    for name, (start, stop) in lives.items():
        frame.loc[times.delete(slice(start, stop)), name] = np.nan
    old, new = quick().fit(frame[:500].dropna(axis=1)), quick().fit(frame)
    assert review.objection(old, new, frame) is None
    assert "flags" in review.objection(old, quick(contamination=0.5).fit(frame[["web"]]), frame)


@pytest.mark.parametrize("wrong", [10**6, 405, 100], ids=["years ahead", "ahead", "back"])
def test_a_clock_that_jumps_and_is_put_right_loses_no_incident(site, wrong):
    assert site.go(305, wrong).watcher.state.stream.last_time <= at(wrong)
    assert [name for _, name in site.go(315).open()] == [ODD]
    assert site.start().go(355).open() == []
    assert site.watcher.state.stream.last_time == at(355)


def test_an_open_incident_keeps_its_id_when_the_clock_goes_back(site):
    assert site.go(335, 320, 321).open() == [("1", ODD)]
    assert site.watcher.state.stream.last_time == at(321)
    assert site.go(355).outline() == [("opened", ODD), ("closed", ODD)]


@pytest.mark.parametrize(
    "data",
    [
        {"resultType": "scalar", "result": [1030, "1000"]},
        {"resultType": "vector", "result": [{"metric": {}, "value": [1030, "1000"]}]},
    ],
    ids=["Prometheus", "VictoriaMetrics"],
)
def test_the_time_is_the_servers(site, proxy, monkeypatch, data):
    machine = SimpleNamespace(time=lambda: 9e9, monotonic=lambda: 5)
    monkeypatch.setattr(clock, "time", machine)
    proxy.faults["time()"] = lambda: (200, json.dumps({"status": "success", "data": data}))
    (watch := clock.Clock(Source(site.watcher.config))).set()
    assert watch.seconds() == 1000
    proxy.faults["time()"], machine.monotonic = FAULTS["broken"], lambda: 65
    watch.set()
    assert watch.seconds() == 1060


def test_a_real_server_tells_its_time(site):
    before = pd.Timestamp.now("UTC").floor("s")
    assert before <= Source(site.watcher.config).server_time() <= pd.Timestamp.now("UTC")

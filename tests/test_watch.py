"""The watcher on a real Prometheus with a backfilled past, under a clock that the test turns."""

import json
import os
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from servers import wait_for
from watch_site import NEW_SERVICE, ODD, ORIGIN, Site, at, postponed

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.cli import main
from skstgcl.watch import control, feed, review, training
from skstgcl.watch.background import Background
from skstgcl.watch.source import Source
from skstgcl.watch.state import Folder

pytestmark = pytest.mark.filterwarnings(
    "ignore:X (lacks|has columns)", "ignore:The query for", "ignore:.* are left out"
)

pytest_plugins = ["watch_fixtures"]


def test_an_incident_opens_and_closes_with_steady_labels(site):
    assert {sample.labels["service"] for sample in site.samples("score")} == {ODD, "db", "web"}
    seen = [site.go(minute).open() for minute in range(308, 356, 2)]
    assert seen == [[]] * 2 + [[("1", ODD)]] * 19 + [[]] * 3
    opened, escalated, closed = site.journal()
    assert [line["urgency"] for line in (opened, escalated, closed)] == ["notice", "page", "page"]
    assert pd.Timestamp(opened["start"]) == at(310)
    assert (closed["id"], closed["ending"], closed["changes"][0]["direction"]) == (
        1,
        "recovered",
        "up",
    )
    assert (site.value("incidents_total"), site.value("missed_incidents_total")) == (1, 0)


def test_scores_are_those_of_the_detector(site):
    config, detector = site.go(305, 306, 315).watcher.config, site.watcher.state.detector
    batch = detector.node_scores(feed.history(Source(config), at(300), at(315))).iloc[-1]
    scores = {sample.labels["service"]: sample.value for sample in site.samples("score")}
    assert scores == pytest.approx(batch.to_dict(), abs=1e-4)
    assert site.value("system_score") < site.value("threshold")
    assert site.value("incident_observed") > 5 * site.value("incident_expected")
    (words,) = site.samples("incident_summary")
    assert words.labels["summary"] == site.watcher.state.stream.incident.summary


@pytest.mark.parametrize(("span", "is_plain"), [((470, 525), True), ((525, 540), False)])
def test_the_shortcut_gives_the_frame_of_the_readers(site, span, is_plain):
    """The first span has a new service and a silence, and the second two series of one service."""
    source, like = Source(site.watcher.config), site.watcher.state.detector.reading_
    times, names = pd.date_range(*map(at, span), freq="min"), source.config.queries
    with mock.patch("skstgcl.watch.source.plain_table", return_value=None):
        expected, errors = source.attempt(times, like, names)
    frame, own_errors = source.attempt(times, like, names)
    assert ("reading" not in frame.attrs, list(own_errors)) == (is_plain, list(errors))
    pd.testing.assert_frame_equal(frame.reindex(times), expected.reindex(times), check_names=False)


def test_the_manual_lists_all_that_is_exported(site):
    families = site.go(315).watcher.exporter.collect()
    manual = (Path(__file__).parents[1] / "docs" / "watch.md").read_text()
    listed = set(re.findall(r"`(skstgcl_\w+)`", manual))
    assert listed == {family.name + "_total" * (family.type == "counter") for family in families}


def test_a_row_waits_for_late_samples(site):
    site.watcher.tick(at(302) + pd.Timedelta(seconds=29))
    assert site.watcher.state.stream.last_time == at(301)


@pytest.mark.parametrize("minutes", [(311, 312, 318, 349, 355), (355,)])
def test_kills_neither_lose_nor_repeat_an_incident(site, minutes):
    for minute in minutes:
        before = site.open()
        assert site.start().open() == before
        site.go(minute)
    assert site.outline() == [("opened", ODD), ("closed", ODD)]
    assert site.value("missed_incidents_total") == (len(minutes) == 1)


@pytest.mark.parametrize("n_written", [0, 20, None])
def test_a_kill_between_the_state_and_the_journal(site, n_written):
    journal = site.go(315).folder / "state" / "incidents.jsonl"
    whole = journal.read_bytes()
    journal.write_bytes(whole[:n_written])
    site.start().start()
    assert journal.read_bytes() == whole


def test_a_restart_of_prometheus_during_an_incident(site, site_server, caplog):
    site.go(315)
    site_server.kill()
    try:
        site.go(316, 317, 330)
    finally:
        site_server.start().ready()
    assert (site.open(), site.value("query_failures_total")) == ([("1", ODD)], 3)
    assert caplog.text.count("Cannot reach") == 1
    assert site.watcher.state.stream.last_time == at(315)
    assert site.go(355).outline() == [("opened", ODD), ("closed", ODD)]


@pytest.mark.parametrize("minutes", [range(355, 395, 2), [395]])
def test_a_time_without_scrapes_is_no_outage(site, minutes):
    assert site.go(354, *minutes).story(since=345) == []
    assert site.watcher.state.stream.last_time == at(site.minute)


def test_nor_is_it_learned(site):
    rows = feed.history(Source(site.watcher.config), at(350), at(390))
    assert list(rows.index) == [at(minute) for minute in [*range(350, 360), *range(382, 391)]]


def test_without_the_heartbeat_it_would_be(site):
    assert site.start("heartbeat = false").go(395).story(since=345)


def test_an_incident_lasts_through_a_time_without_scrapes(site):
    assert site.go(419, 430, 446, 450).outline(since=390) == [("opened", ODD)]


def test_all_services_going_silent_is_one_incident(site):
    assert site.go(*range(495, 512, 2)).open()
    events = [event for event, _ in site.go(550).story(since=490)]
    assert (events.count("opened"), events.count("closed")) == (1, 1)


def test_rows_that_cannot_be_read_hold_up_no_others(site, caplog):
    assert site.go(528, 530, 531).down() == ["latency"]
    assert site.watcher.state.stream.last_time == at(531)
    assert "differ in 'version'" in caplog.text
    assert site.go(536).down() == []
    assert site.value("query_failures_total") == 2


def test_nor_do_they_hold_up_a_fit(site):
    with pytest.warns(UserWarning, match="left out: .* differ in 'version'"):
        rows = feed.history(Source(site.watcher.config), at(450), at(900))
    assert {at(450), at(490), at(595), at(900)} <= set(rows.index)
    assert rows["db"][at(529) : at(533)].count().to_dict() == {"latency": 2, "requests": 5}
    assert rows["new", "latency"].first_valid_index() == at(NEW_SERVICE)


def test_a_refit_in_its_own_process_during_an_incident(site):
    postponed(site, in_background=Background).go(590, 700)
    before, old, labels = site.open(), site.watcher.state.detector, site.samples("incident")
    assert [name for _, name in before] == ["db", "web"]
    assert site.value("unscored_series") == 2
    site.watcher.state.refit_at = ORIGIN
    refit = site.go(701).watcher._refit
    with mock.patch.object(refit, "is_done", return_value=False):
        assert site.go(702).watcher.state.stream.last_time == at(702)
    wait_for(refit.is_done)
    site.go(703)
    assert site.watcher.state.detector is not old
    assert site.samples("incident") == labels == site.start().samples("incident")
    site.go(740)
    assert site.outline(since=590) == [("opened", "db"), ("opened", "web"), ("closed", "web")]


def test_an_accepted_incident_stays_accepted_and_a_new_service_is_taken_in(site):
    postponed(site).go(590, 620)
    assert "when it starts" in control.accept(site.watcher.config, "db")
    assert site.go(621).open() == []
    assert site.journal()[-1]["ending"] == "new normal"
    site.go(735).refit()
    assert "new" in {sample.labels["service"] for sample in site.samples("score")}
    site.go(800)
    assert [name for event, name in site.story(since=590) if event == "opened"] == [
        "db",
        "web",
        "new",
    ]


def test_a_new_service_brings_the_refit_forward(site):
    postponed(site).go(490)
    assert site.watcher.state.refit_at == at(NEW_SERVICE + 300)


def test_accept_names_what_is_open(site):
    with pytest.raises(ValueError, match=r"No open incident blames 'db'. Open now: 1 \(c"):
        control.accept(site.go(315).watcher.config, "db")


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda history: history[-120:], "120 rows of history"),
        (
            lambda history: history * np.exp(np.random.default_rng(0).normal(0, 2, history.shape)),
            "worse",
        ),
    ],
)
def test_a_worse_refit_leaves_the_old_model(site, monkeypatch, caplog, spoil, reason):
    old, fit = postponed(site).go(355).watcher.state.detector, training._fit
    if reason == "worse":
        monkeypatch.setattr(training, "_fit", lambda s, rows, *a: fit(s, spoil(rows), *a))
    else:
        read = training._history
        monkeypatch.setattr(training, "_history", lambda *a: spoil(read(*a)))
    site.refit()
    assert (site.watcher.state.detector, site.value("refit_failures_total")) == (old, 1)
    assert reason in caplog.text


def test_a_model_that_alarms_more_is_worse(site):
    old, rows = (
        site.watcher.state.detector,
        feed.history(Source(site.watcher.config), at(0), at(300)),
    )
    jumpy = AdaptiveSTGraphDetector(max_epochs=0, contamination=0.3).fit(rows)
    assert "flags 30%" in review.objection(old, jumpy, rows)
    assert review.objection(jumpy, old, rows) is None


@pytest.mark.parametrize(
    ("call", "reason"), [((os._exit, 9), "ended with status 9"), ((int, "x"), "invalid literal")]
)
def test_a_refit_that_fails_leaves_the_old_model(site, caplog, call, reason):
    old = postponed(site, in_background=lambda *_: Background(600, *call)).watcher.state.detector
    site.watcher.state.refit_at = ORIGIN
    wait_for(site.go(315).watcher._refit.is_done)
    site.go(316)
    assert (site.watcher.state.detector, site.open()) == (old, [("1", ODD)])
    assert reason in caplog.text
    assert site.watcher.state.refit_at > at(370)


@pytest.mark.parametrize(
    ("changes", "story"),
    [
        ({"errors =": "failures ="}, ["opened"]),
        (
            {'"latency_seconds"': "'latency_seconds{service=\"db\"}'", "requests_total": "none"},
            ["opened", "closed"],
        ),
    ],
)
def test_a_changed_configuration_is_fitted_anew(site, changes, story):
    old = site.go(315).watcher.state.fingerprint
    site.start(changes=changes).go(320)
    assert site.watcher.state.fingerprint != old
    assert [event for event, _ in site.outline()] == story


def test_a_full_disk_does_not_stop_the_paging(site, monkeypatch, caplog):
    def fsync(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert site.go(315).open() == [("1", ODD)]
    assert site.value("save_failures_total") == 1
    assert ".pickle: No space left" in caplog.text
    assert site.go(355).outline() == [("opened", ODD), ("closed", ODD)]


def test_a_first_start_waits_for_history(site_server, tmp_path, caplog, capsys):
    site = Site(tmp_path, site_server.url).start().go(20)
    assert "fewer than the 150 rows" in caplog.text
    assert np.isnan(site.value("model_age_seconds"))
    assert len(site.go(200).samples("score")) == 3
    assert "traffic: 1 (requests)" in capsys.readouterr().out


def test_a_change_soon_after_the_first_fit_does_not_wait_for_ever(site_server, tmp_path):
    site = Site(tmp_path, site_server.url).start().go(160)
    site.start(changes={"errors =": "failures ="}).go(165)
    assert site.watcher.state.stream.last_time == at(165)


def test_a_graph_from_a_query(site):
    graph = '[graph]\nquery = "calls # of a mesh"\nsource = "client"\ntarget = "server"'
    calls = Source(site.start(graph).watcher.config).calls(at(300))
    assert sorted(calls.to_numpy().tolist()) == [["web", "a/b"], ["web", "db"]]


def test_a_second_watcher_is_refused(site, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with Folder(site.folder / "state").locked():
        assert main(["watch", str(site.path)]) == 1
    assert "Another watcher is running" in capsys.readouterr().err


def test_check_names_each_fault(site, monkeypatch, capsys):
    monkeypatch.setattr(Source, "newest", lambda *_: at(300))
    assert main(["watch", str(site.path), "--check"]) == 0
    printed = capsys.readouterr()
    assert "services  3 (" in printed.out
    assert "traffic: 1 (requests)" in printed.out
    assert "queries.errors finds no series. That is usual" in printed.err

    more = 'broken = "sum("\nnameless = "up"\nmood = "latency_seconds"\n'
    more += '[model]\nscale_to_zero = ["bd"]'
    assert main(["watch", str(site.start(changes={"[model]": more}).path), "--check"]) == 1
    printed = capsys.readouterr()
    assert "services  3 (" in printed.out
    for line in [
        "error: queries.broken: Prometheus, for 'broken': bad_data",
        "error: queries.nameless: A series of 'nameless' has no label 'service'",
        "warning: queries.mood is of unknown kind",
        "warning: model.scale_to_zero names 'bd'",
    ]:
        assert line in printed.err


def test_the_other_commands_read_the_same_file(site, monkeypatch, capsys):
    monkeypatch.chdir(site.folder)

    def run(command, minute):
        monkeypatch.setattr(Source, "newest", lambda *_: at(minute))
        assert main(command.split()) == 0
        return capsys.readouterr().out.splitlines()

    assert run("fit watch.toml -o model", 300)[0].startswith("rows      299,")
    runs = [run("score model watch.toml --state cron", minute) for minute in (305, 320, 320, 395)]
    whole = run("score model watch.toml --start 2026-01-05T00:05", 395)
    rows = [line.split(",")[::2] for lines in runs for line in lines[1:]]
    assert len(rows) > 60
    assert rows == [line.split(",")[::2] for line in whole[1:]]
    (line,) = run("score state/model.joblib watch.toml --incidents --end 2026-01-05T06:30", 999)
    assert json.loads(line)["services"][0] == ODD

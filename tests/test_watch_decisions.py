"""What people tell a watcher holds through restarts and refits, and in its reports."""

import re

import pandas as pd
import pytest
from watch_site import ODD, at, postponed

from skstgcl._frontend.decisions import Decisions, Planned
from skstgcl.cli import main
from skstgcl.watch import control, planned
from skstgcl.watch.source import Source

pytest_plugins = ["watch_fixtures"]
pytestmark = pytest.mark.filterwarnings(
    "ignore:X (lacks|has columns)", "ignore:The query for", "ignore:.* are left out"
)


@pytest.fixture
def run(site, monkeypatch, capsys):
    monkeypatch.chdir(site.folder)
    monkeypatch.setattr("skstgcl.cli._reading.now", lambda _: at(site.minute + 1))

    def run(*arguments, status=0):
        capsys.readouterr()
        assert main([*map(str, arguments)]) == status
        return "".join(capsys.readouterr())

    return run


def of_db(site):
    lines = site.journal(since=590)
    return [line for line in lines if line["service"] == "db" and line["event"] != "escalated"]


def test_a_fault_that_outlasts_a_window_pages_after_a_restart_and_a_refit(site, run):
    postponed(site).go(595)
    run("maintenance", "--services", "db", "--start", at(598), "--end", "153min")
    old = site.go(640).watcher.state.detector
    assert site.start(changes={"refit = false": 'refit = "30D"'}).go(750).refit().open() == []
    assert site.watcher.state.detector is not old
    assert "In maintenance" in run("why", "state/model.joblib", "watch.toml", "db", at(745))
    assert {s.labels["urgency"] for s in site.go(759).samples("incident")} == {"page"}
    (line,) = of_db(site)
    assert pd.Timestamp(line["start"]) == at(752)
    assert line["changes"][0]["expected"] == pytest.approx(0.1, rel=0.1)
    assert ("opened", "web") in site.story(since=590)


def test_a_window_closes_a_page_and_can_be_cancelled(site):
    config = site.go(315).watcher.config
    control.plan_maintenance(config, None, "1h", [ODD, "db"], at(315))
    assert site.go(320).open() == []
    assert site.journal()[-1]["ending"] == "maintenance"
    control.end_maintenance(config, [ODD], at(320))
    assert site.go(325).open() == [("2", ODD)]
    listed = control.list_maintenance(config, at(325))
    assert listed == "db from 2026-01-05 05:15:00 to 2026-01-05 06:15:00 UTC"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--services bd --end 1h", "names 'bd'"),
        ("--services db", "Say when the work ends"),
        ("--end soon", "'soon' is no time"),
        ("--start 2026-01-06 --end 2026-01-05T10:00", "must end after it starts"),
    ],
)
def test_a_bad_window_is_not_sent(site, run, arguments, message):
    assert message in run("maintenance", *arguments.split(), status=1)
    assert not list(site.folder.glob("state/request-*"))


def test_long_work_on_one_service_leaves_the_others_their_history():
    columns = pd.MultiIndex.from_product([["db", "web"], ["latency"]])
    history = pd.DataFrame(1.0, pd.date_range(at(0), at(99), freq="min"), columns)
    windows = [Planned(at(a).value, at(b).value, ["db"]) for a, b in [(0, 9), (20, 99)]]
    kept, excluded = planned.without_work(history, Decisions(planned=windows))
    assert (excluded.sum(), kept.count().tolist()) == (10, [20, 100])


def test_what_was_accepted_stays_so_in_the_pager_the_report_and_the_answer(site, run, monkeypatch):
    monkeypatch.setattr(Source, "newest", lambda _, now: at(site.minute))
    postponed(site).go(620)
    control.accept(site.watcher.config, "db")

    def report(start):
        run("report", "state/model.joblib", "watch.toml", "--start", at(start))
        return (site.folder / "report.html").read_text(encoding="utf-8")

    site.go(670)
    assert re.search(r"1 incident:\s+1 page.*new normal", report(590), re.DOTALL)
    assert "No incidents" in report(630)
    why = ["why", "state/model.joblib", "watch.toml", "db"]
    assert run(*why, at(650)).startswith("Accepted")
    assert run(*why, at(605), at(615)).startswith("It did page")

    for minute in (672, 800, 900):  # until the history holds nothing from before the change
        old = site.go(minute).watcher.state.detector
        assert site.refit().watcher.state.detector is not old
    site.go(990)
    assert [line["event"] for line in of_db(site)] == ["opened", "closed"]

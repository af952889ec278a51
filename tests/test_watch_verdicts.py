"""``confirm``, ``dismiss`` and ``verdicts`` on a watcher, and its verdicts in a backtest."""

from types import SimpleNamespace

import pytest
from watch_site import ODD, at

from skstgcl import Feedback
from skstgcl.cli import main
from skstgcl.watch.backtest.replay import replay
from skstgcl.watch.state import Folder

pytest_plugins = ["watch_fixtures"]


@pytest.fixture
def say(site, monkeypatch, capsys):
    """Run a command, and return what it prints. The watcher ticks whenever a command waits."""

    def say(command, *arguments, status=0):
        capsys.readouterr()
        assert main([command, str(site.path), *arguments]) == status
        return "".join(capsys.readouterr())

    clock = SimpleNamespace(monotonic=int, time_ns=int, sleep=lambda _: site.go(site.minute))
    monkeypatch.setattr("skstgcl.watch.inbox.time", clock)
    monkeypatch.setattr("skstgcl._frontend.files._LOCK_SECONDS", 0)
    with Folder(site.folder / "state").locked():
        yield say


def test_a_dismissed_page_makes_the_next_a_notice_until_taken_back(site, say):
    site.go(355)
    assert "dismissed incident 1" in say("dismiss", "1", "--note", "the <export>")
    site.go(412).start().go(415)
    (words,) = site.samples("incident_summary")
    assert words.labels["urgency"] == "notice"
    assert words.labels["summary"].endswith("Note: the <export>")
    assert "verdict 1: dismissed incident 1" in say("verdicts")
    say("verdicts", "--remove", "1")
    assert site.go(416).samples("incident")[0].labels["urgency"] == "page"
    assert say("verdicts") == "no verdicts\n"


def test_an_open_incident_is_confirmed_as_it_is_now(site, say):
    site.go(318, 322)
    say("dismiss", ODD)
    assert site.go(323).samples("incident")[0].labels["urgency"] == "page"
    assert "in place of verdict 1" in say("confirm", "1", "--culprit", "db", "--note", "a lock")
    (verdict,) = Feedback.load(site.folder / "state" / "verdicts.json").verdicts.itertuples()
    assert (verdict.verdict, verdict.end) == ("confirmed", at(323))
    site.go(412)
    assert site.open() == [("2", "db")]
    assert site.samples("incident_summary")[0].labels["summary"].endswith("Note: a lock")


def test_refusals(site, say, caplog):
    site.go(355)
    assert "no incident 9" in say("dismiss", "9", status=1)
    assert "no service 'bd'" in say("confirm", "1", "--culprit", "bd", status=1)
    assert "no verdict with the id 4" in say("verdicts", "--remove", "4", status=1)
    (path := site.folder / "state" / "verdicts.json").write_text("{")
    assert "damaged" in say("dismiss", "1", status=1)
    assert site.go(411, 412).samples("incident")[0].labels["urgency"] == "page"
    assert (path.read_text(), caplog.text.count("damaged")) == ("{", 1)
    (site.folder / "state" / "incidents.jsonl").unlink()
    assert "no longer says what incident 1 showed" in say("dismiss", "1", status=1)


def test_a_backtest_lets_a_verdict_inform_only_later_incidents(site, say):
    site.go(355)
    say("dismiss", "1")
    feedback = Feedback.load(site.folder / "state" / "verdicts.json")
    events = replay(site.watcher.config, at(300), at(415), feedback=feedback).events
    urgencies = {event.entry.id: event.entry.urgency for event in events}
    assert urgencies == {1: "page", 2: "notice"}

"""What confirmed and dismissed incidents change in later ones, and the file that keeps them."""

import copy
import json
import os
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import quick

from skstgcl import Feedback, GroupedDetector
from skstgcl.cli import main

SERVICES = ["api", "db", "mail", "web"]
NOTE = '<script>alert("é")</script> {{ 7 * 7 }}'


def rows(n_rows, start, seed, services=SERVICES):
    columns = pd.MultiIndex.from_product([services, ["latency", "requests", "cpu"]])
    noise = np.random.default_rng(seed).lognormal(0, 0.03, (n_rows, len(columns)))
    index = pd.date_range(start, periods=n_rows, freq="min")
    return pd.DataFrame(noise * np.tile([0.1, 500, 30], len(services)), index, columns)


def fault(service="api", factor=4, n_rows=12, metric="latency", day=7, X=None):
    """It begins in row 20."""
    X = rows(90, f"2026-01-{day:02}", day) if X is None else X.copy()
    X.loc[X.index[20 : 20 + n_rows], (service, metric)] *= factor
    return X


def closed(detector, X, feedback=None):
    stream = detector.stream(feedback=feedback)
    stream.update(X)
    (incident,) = [event for event in stream.events if event.status == "closed"]
    return incident


def story(stream, X):
    return [
        (row, event.status, event.urgency)
        for row in range(len(X))
        if stream.update(X[row : row + 1]) is not None
        for event in stream.events
    ]


@pytest.fixture(scope="module")
def history():
    return rows(400, "2026-01-05", 0)


@pytest.fixture(scope="module")
def model(history):
    return quick(max_epochs=0).fit(history)


@pytest.fixture(scope="module")
def first(model):
    incident = closed(model, fault(day=6))
    assert (incident.urgency, incident.nodes) == ("page", ["api"])
    return incident.explanation


@pytest.fixture
def confirmed(first):
    (feedback := Feedback()).add(first, culprits=["db"], note=NOTE)
    return feedback


@pytest.fixture
def dismissed(first):
    (feedback := Feedback()).dismiss(first, note="the export")
    return feedback


def test_a_confirmation_moves_the_blame_of_a_look_alike(model, confirmed):
    X = fault(factor=6)
    assert model.explain(X, X.index[20], X.index[31], feedback=confirmed).nodes.index[0] == "db"
    (incident,) = model.incidents(X, feedback=confirmed).itertuples()
    assert (incident.nodes, incident.urgency) == (["db"], "page")
    assert incident.summary.startswith("api: latency"), "db itself shows nothing"
    assert "the confirmed incident of 6 Jan 00:20, with db to blame" in incident.summary
    assert incident.summary.endswith(NOTE)


@pytest.mark.parametrize("other", [{"service": "web"}, {"metric": "cpu"}])
def test_a_confirmation_leaves_other_incidents_alone(model, confirmed, other):
    X = fault(**other)
    pd.testing.assert_frame_equal(model.incidents(X, feedback=confirmed), model.incidents(X))


def test_right_verdicts_outweigh_a_later_wrong_one(model, first, confirmed):
    confirmed.add(first, culprits="db")
    confirmed.add(first, culprits="mail")
    assert closed(model, fault(), confirmed).nodes[0] == "db"


def test_a_verdict_that_agreed_with_the_metrics_does_not_overrule_them(model, first):
    (feedback := Feedback()).add(first)
    X = fault("db", factor=6, X=fault())
    plain, aided = (
        model.explain(X, X.index[20], X.index[31], feedback=f) for f in (None, feedback)
    )
    assert aided.resembles.culprits == ("api",)
    assert plain.nodes.index[:2].tolist() == aided.nodes.index[:2].tolist() == ["db", "api"]


@pytest.mark.filterwarnings("ignore:The explanation has no service")
def test_a_culprit_that_is_gone_moves_no_blame(model, first):
    (feedback := Feedback()).add(first, culprits="retired")
    aided, plain = (closed(model, fault(), f).explanation for f in (feedback, None))
    pd.testing.assert_series_equal(aided.nodes, plain.nodes)
    assert aided.resembles.culprits == ("retired",)


def test_an_incident_that_blames_only_culprits_can_be_accepted(model, first):
    (feedback := Feedback()).add(first, culprits=["db", "mail", "web"])
    stream = model.stream(feedback=feedback)
    stream.update(fault()[:30])
    assert "api" not in stream.incident.nodes
    stream.accept(stream.incident)
    assert not stream.incidents


def test_a_dismissal_changes_only_the_urgency(model, dismissed):
    plain, quiet = model.incidents(fault()), model.incidents(fault(), feedback=dismissed)
    assert (plain.urgency.tolist(), quiet.urgency.tolist()) == (["page"], ["notice"])
    pd.testing.assert_frame_equal(*(f.drop(columns=["urgency", "summary"]) for f in (plain, quiet)))
    assert "dismissed incident of 6 Jan 00:20 (verdict 1). Note: the export" in quiet.summary[0]


@pytest.mark.parametrize(
    "X",
    [
        fault(factor=8),
        fault(service="web"),
        fault(metric="requests", factor=0.3, X=fault()),
    ],
    ids=["larger", "another service", "another harm too"],
)
def test_a_dismissal_does_not_delay_a_page_for_more(model, dismissed, X):
    told = story(model.stream(feedback=dismissed), X[:32])
    assert told[-1][2] == "page"
    assert told[-1][0] <= story(model.stream(), X[:32])[-1][0] + 1


def test_a_look_alike_escalates_once_when_it_lasts(model, first, dismissed):
    X = fault(n_rows=40)
    opened, escalated, ended = story(model.stream(feedback=dismissed), X)
    assert opened[1:] == ("opened", "notice")
    assert escalated == (20 + int(1.5 * first.duration.seconds / 60), "escalated", "page")
    assert ended[1:] == ("closed", "page")
    assert model.incidents(X, feedback=dismissed).urgency.tolist() == ["page"]


def test_a_look_alike_escalates_when_it_grows(model, dismissed):
    X = fault()
    X.loc[X.index[28:32], ("api", "latency")] *= 3
    (_, _, urgency), (row, status, _) = story(model.stream(feedback=dismissed), X[:32])
    assert (urgency, status) == ("notice", "escalated")
    assert 28 <= row <= 30


@pytest.mark.parametrize(("metric", "factor"), [(slice(None), np.nan), ("requests", 0)])
def test_a_dead_service_pages_although_it_was_dismissed(model, metric, factor):
    X = fault(metric=metric, factor=factor, n_rows=30)
    (feedback := Feedback()).dismiss(incident := closed(model, X))
    assert incident.explanation.dead == ["api"]
    assert closed(model, X, feedback).urgency == "page"


def test_a_later_confirmation_overrules_a_dismissal(model, first, dismissed):
    dismissed.add(first)
    assert closed(model, fault(), dismissed).urgency == "page"


def test_taking_a_dismissal_back_pages_for_the_open_look_alike(model, dismissed):
    stream, X = model.stream(feedback=dismissed), fault()
    stream.update(X[:28])
    dismissed.remove(1)
    assert story(stream, X[28:31]) == [(0, "escalated", "page")]


def test_a_notice_stays_one_through_copies_pickles_and_refits(model, dismissed):
    stream, X = model.stream(feedback=dismissed), fault()
    stream.update(X[:28])
    services = ["aaa", "api", "db", "web"]
    successor = quick(max_epochs=0).fit(rows(400, "2026-01-06", 1, services)).stream()
    renamed = X.rename(columns={"mail": "aaa"})
    successor.update(renamed[:28])
    successor.take_over(stream)
    twins = [(copy.copy(stream), X), (pickle.loads(pickle.dumps(stream)), X), (successor, renamed)]
    for twin, frame in twins:
        assert twin.incident.urgency == "notice"
        twin.update(frame[28:])
        assert [(event.status, event.urgency) for event in twin.events] == [("closed", "notice")]


def test_groups(history, confirmed, dismissed):
    groups = {"api": 0, "web": 0, "db": 1, "mail": 1}
    grouped, X = GroupedDetector(quick(max_epochs=0), groups).fit(history), fault()
    assert grouped.explain(X, X.index[20], X.index[31], feedback=confirmed).nodes.index[0] == "db"
    assert grouped.incidents(X, feedback=dismissed).urgency.tolist() == ["notice"]
    assert closed(grouped, X, dismissed).urgency == "notice"


def test_listing_and_taking_back(model, first, confirmed):
    confirmed.dismiss(closed(model, fault("web")))
    similar = confirmed.similar(closed(model, fault("web", day=8)))
    assert similar.service.tolist() == ["web", "api"]
    assert similar.similarity.round(1).tolist() == [1, 0]
    confirmed.remove(2)
    assert confirmed.dismiss(first) == 3
    assert confirmed.verdicts.verdict.to_dict() == {1: "confirmed", 3: "dismissed"}
    assert Feedback().similar(first).empty


def test_bad_input_is_named(model, first, confirmed):
    for call, error, message in [
        (lambda: confirmed.remove(7), ValueError, "no verdict with the id 7"),
        (lambda: confirmed.add(first, culprits=[]), ValueError, "one or more services"),
        (lambda: confirmed.dismiss(first.nodes), TypeError, "detector.explain"),
        (lambda: confirmed.dismiss(first, note=None), TypeError, "note must be text"),
        (lambda: model.stream(feedback="verdicts.json"), TypeError, "Feedback.load"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert len(confirmed) == 1
    with pytest.warns(UserWarning, match="no service 'bd'"):
        confirmed.add(first, culprits=["bd"])


def test_the_file_keeps_everything(first, confirmed, tmp_path):
    confirmed.remove(confirmed.dismiss(first))
    confirmed.save(path := tmp_path / "verdicts.json")
    assert json.loads(path.read_text())["verdicts"][0]["note"] == NOTE
    loaded = Feedback.load(path)
    pd.testing.assert_frame_equal(loaded.similar(first), confirmed.similar(first))
    assert loaded.dismiss(first) == 3


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-30], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[1]", "damaged"),
        (lambda text: text.replace('"note"', '"nose"'), "'note' is missing"),
        (lambda text: text.replace('"confirmed"', '"maybe"'), "'maybe' is no verdict"),
        (lambda text: text.replace('"minutes": ', '"minutes": -'), "is no size"),
        (lambda text: text.replace('verdicts": 1', 'verdicts": 2'), "Upgrade"),
    ],
)
def test_a_damaged_file_is_refused_and_kept(confirmed, tmp_path, damage, message):
    confirmed.save(path := tmp_path / "verdicts.json")
    path.write_text(damaged := damage(path.read_text()))
    for call in (Feedback.load, confirmed.save):
        with pytest.raises(ValueError, match=f"verdicts.json .*{message}"):
            call(path)
    assert path.read_text() == damaged


def test_a_save_that_fails_leaves_the_old_file(confirmed, tmp_path, monkeypatch):
    def fsync(_):
        raise OSError(28, "No space left on device")

    confirmed.save(path := tmp_path / "verdicts.json")
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        Feedback().save(path)
    assert (len(Feedback.load(path)), os.listdir(tmp_path)) == (1, [path.name])


def test_score_and_report_take_a_file(model, first, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (feedback := Feedback()).dismiss(first, note=f"{NOTE}\n\x1b[2J\udcff")
    feedback.save("verdicts.json")
    joblib.dump(model, "model.joblib")
    fault().to_csv("rows.csv")
    given = ["model.joblib", "rows.csv", "--verdicts", "verdicts.json"]
    assert main(["score", "--incidents", *given]) == 0
    incident = json.loads(capsys.readouterr().out)
    assert incident["urgency"] == "notice"
    assert incident["summary"].endswith(f"{NOTE}  [2J")
    assert main(["verdicts", "verdicts.json"]) == 0
    assert r"\n\x1b[2J\udcff" in capsys.readouterr().out
    assert main(["report", *given]) == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(&#34;é&#34;)&lt;/script&gt; {{ 7 * 7 }}" in page
    assert main(["report", *given, "-o", "verdicts.json"]) == 1
    assert len(Feedback.load("verdicts.json")) == 1

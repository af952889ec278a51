"""Notices and their escalation, on a stream whose incidents are scripted."""

import copy
import json
from types import SimpleNamespace

import pandas as pd
import pytest

from skstgcl.watch.backtest.alerts import alerts_of
from skstgcl.watch.backtest.known import Known, judge
from skstgcl.watch.backtest.page import render
from skstgcl.watch.backtest.replay import Replay
from skstgcl.watch.backtest.wording import Findings
from skstgcl.watch.config import read_config
from skstgcl.watch.exporter import Exporter
from skstgcl.watch.ledger import Ledger
from skstgcl.watch.stepping import advance

TIMES = pd.date_range("2026-01-05", periods=200, freq="min", tz="UTC")
ROWS = pd.DataFrame({"row": range(200)}, TIMES)
MAIL = "<b>mail</b>"
# The rows in which each opens, becomes a page and closes.
SCRIPT = {"db": (10, 25, 60), MAIL: (100, None, 130)}


class ScriptedStream:
    node_scores, unscored, last_score, offset = pd.Series(dtype=float), (), 0.0, -1.0

    def update(self, rows):
        self.row, self.last_time = rows.row.iloc[-1], rows.index[-1]
        self.events = [
            self._incident(service, status, row)
            for row in rows.row
            for service, steps in SCRIPT.items()
            for status, step in zip(["opened", "escalated", "closed"], steps, strict=True)
            if row == step
        ]

    @property
    def incidents(self):
        names = [name for name, (start, _, end) in SCRIPT.items() if start <= self.row < end]
        return [self._incident(name, "ongoing", self.row) for name in names]

    def _incident(self, service, status, row):
        start, escalation, _ = SCRIPT[service]
        index = pd.MultiIndex.from_tuples([(service, "latency")])
        details = pd.DataFrame({"direction": "up", "observed": 8.0, "expected": 1.0}, index)
        return SimpleNamespace(
            status=status,
            urgency="page" if escalation and row >= escalation else "notice",
            start=TIMES[start - 1],
            end=TIMES[row],
            severity=0.5,
            time_left=pd.Timedelta(hours=3),
            headline=f"{service}: latency rose to 8 (expected 1)",
            summary=f"{service} is slow in row {row}.",
            ending="recovered" if status == "closed" else None,
            nodes=[service],
            metrics=list(index),
            changes=details.to_dict("records"),
            explanation=SimpleNamespace(
                nodes=pd.Series({service: 1.0}), metrics=pd.Series(1.0, index), details=details
            ),
        )


@pytest.fixture
def state():
    return SimpleNamespace(stream=ScriptedStream(), ledger=Ledger(), fitted_at=TIMES[0])


@pytest.mark.parametrize("size", [1, 7, 200])
def test_a_notice_becomes_a_page_in_its_own_row(state, size):
    events = [e for row in range(0, 200, size) for e in advance(state, ROWS[row : row + size])]
    lines = [json.loads(event.as_json()) for event in events]
    assert [(x["id"], x["event"], x["urgency"], pd.Timestamp(x["time"])) for x in lines] == [
        (1, "opened", "notice", TIMES[10]),
        (1, "escalated", "page", TIMES[25]),
        (1, "closed", "page", TIMES[60]),
        (2, "opened", "notice", TIMES[100]),
        (2, "closed", "notice", TIMES[130]),
    ]
    assert lines[1]["seconds_left"] == 3 * 3600
    assert "incident 1 escalated: db latency, a page" in str(events[1])


def test_only_a_page_that_no_scrape_saw_is_missed(state):
    seen, late = state, copy.deepcopy(state)
    for each, cut in [(seen, 30), (late, 20)]:
        for rows in (ROWS[:cut], ROWS[cut:]):
            each.ledger.count_missed(advance(each, rows))
    assert (seen.ledger.n_missed, late.ledger.n_missed) == (0, 1)


def test_the_exported_incident_has_its_urgency_and_its_route(state, tmp_path):
    (path := tmp_path / "watch.toml").write_text(
        """url = "http://127.0.0.1:9"
        queries.latency = "x"
        routes = [
          {labels = {team = "all", tier = "2"}, dashboard = "https://g.example/d?s={service}"},
          {services = ["d*"], labels.team = "data", runbook = "https://w.example/db"},
        ]"""
    )
    exporter = Exporter(read_config(path), lambda: 0)

    def labels(rows):
        advance(state, rows)
        exporter.publish(state, state.ledger.paired(state.stream.incidents))
        families = {family.name: family.samples for family in exporter.collect()}
        (incident,), (links,) = families["skstgcl_incident"], families["skstgcl_incident_links"]
        assert families["skstgcl_incident_time_left_seconds"][0].value == 3 * 3600
        return incident.labels, links.labels

    notice, links = labels(ROWS[:20])
    named = {"id": "1", "service": "db"}
    assert notice == named | {"metric": "latency", "urgency": "notice", "team": "data", "tier": "2"}
    assert links == named | {
        "dashboard": "https://g.example/d?s=db",
        "runbook": "https://w.example/db",
    }
    assert labels(ROWS[20:30])[0] == notice | {"urgency": "page"}
    other, links = labels(ROWS[30:110])
    assert other["team"] == "all"
    assert links["dashboard"] == "https://g.example/d?s=%3Cb%3Email%3C%2Fb%3E"


def test_a_backtest_lists_pages_and_notices(state):
    alerts = alerts_of(advance(state, ROWS), pd.Timedelta(0))
    spans = [(9, 50), (99, 120), (170, 180)]
    known = [Known(TIMES[start], TIMES[end], "", "<i>ours") for start, end in spans]
    verdicts = [judge(each, alerts, TIMES[0], TIMES[-1]) for each in known]
    assert [verdict.outcome for verdict in verdicts] == ["paged", "noticed", "missed"]
    findings = Findings(Replay(TIMES[0], TIMES[-1], fits=[TIMES[0]]), alerts, verdicts, "UTC")
    pages, notices, _, headlines = findings.as_text().split("\n\n")
    assert "00:25:00  35 min    db       latency rose to 8 (expected 1); a notice for 15" in pages
    assert f"01:40:00  30 min    {MAIL}" in notices
    assert headlines.startswith("1 page and 1 notice")
    assert "It paged for 1 of 3 known incidents, after a median of 16 min." in headlines

    source = SimpleNamespace(config=SimpleNamespace(step=None, queries={}), newest=str)
    page = render(findings, source, "<u>")
    assert "&lt;b&gt;mail" in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<u>"))

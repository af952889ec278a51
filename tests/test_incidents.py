import copy

import numpy as np
import pandas as pd
import pytest
from helpers import quick, scaled

from skstgcl import _constants as constants


def test_simulated_culprits_come_first(detector, data):
    spans = data.faults[["start", "end"]].to_numpy()
    blamed = [detector.explain(data.test, *span).nodes.index[0] for span in spans]
    assert len(set(blamed)) == 4
    assert blamed == list(data.faults.culprit)


def test_details_give_observed_expected_and_onset(detector, calm):
    X, series = calm.copy(), ("compute-04", "memory")
    X.loc[X.index[305:320], series] *= 2
    explanation = detector.explain(X, X.index[300], X.index[319])
    assert explanation.metrics.index[0] == series
    assert explanation.nodes.is_monotonic_decreasing
    assert explanation.metrics.is_monotonic_decreasing
    worst = explanation.details.loc[series]
    assert worst.onset == X.index[305]
    assert worst.observed in X[series].iloc[305:320].to_numpy()
    assert worst.expected == pytest.approx(calm[series].iloc[310], rel=0.1)
    assert explanation.details.onset.isna().mean() > 0.5


def test_span_in_the_middle_of_an_outage_still_blames_it(detector, calm):
    X = scaled(calm[:200], "compute-04", slice(100, None), 3)
    assert detector.explain(X, start=X.index[-5]).nodes.index[0] == "compute-04"


def test_node_scores_single_out_the_faulty_node(detector, calm):
    scores = detector.node_scores(scaled(calm, "compute-04", slice(100, 120), 3))
    assert scores.index.equals(calm.index)
    assert (scores[100:120].idxmin(axis=1) == "compute-04").all()


@pytest.fixture(scope="module")
def noise():
    columns = ["web", "batch", "api", "db", "cache", "queue"]
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(700, 6)), columns=columns)
    return rows[:600], rows[600:].reset_index(drop=True)


def leader(noise, calls, shifts):
    train, test = noise[0], noise[1].copy()
    for node, (first, size) in shifts.items():
        test.loc[first:, node] += size
    graph = pd.DataFrame(calls, columns=["source", "target"])
    return quick(graph=graph).fit(train).explain(test, 80).nodes.index[0]


@pytest.mark.parametrize(
    ("calls", "shifts", "without_calls"),
    [
        (
            [("web", "api"), ("api", "db")],
            {"web": (80, 40), "api": (80, 30), "db": (80, 20)},
            "web",
        ),
        ([("web", "db"), ("api", "db")], {"web": (80, 40), "api": (80, 30)}, "web"),
        ([("web", "db")], {"web": (80, 40), "db": (80, np.nan)}, "db"),
        ([("web", "db"), ("db", "web"), ("api", "db")], {"db": (80, 40), "api": (80, 50)}, "api"),
    ],
    ids=["louder victims", "only callers show it", "callee fell silent", "cycle"],
)
def test_call_graph_tells_cause_from_victim(noise, calls, shifts, without_calls):
    assert leader(noise, [], shifts) == without_calls
    assert leader(noise, calls, shifts) == "db"


def test_a_healthy_callee_is_not_blamed(noise):
    assert (
        leader(noise, [("web", "api"), ("api", "db")], {"web": (80, 20), "api": (80, 30)}) == "api"
    )


@pytest.mark.parametrize(("lag", "culprit"), [(0, "web"), (1, "db")])
def test_a_callee_that_went_wrong_first_wins_whatever_the_symptoms(noise, lag, culprit):
    names = {"web": "web__latency", "db": "db__cpu"}
    train, X = (np.exp(0.03 * rows[["web", "db"]]).rename(columns=names) for rows in noise)
    X.loc[60 + lag :, "web__latency"] *= 5
    X.loc[60:, "db__cpu"] *= 4
    graph = pd.DataFrame({"source": ["web"], "target": ["db"]})
    assert quick(graph=graph).fit(train).explain(X, 60).nodes.index[0] == culprit


def test_silent_nodes_are_listed(detector, calm):
    X = scaled(calm[:100], "compute-02", slice(50, None), np.nan)
    assert detector.explain(X, X.index[60]).silent == ["compute-02"]
    assert detector.explain(X).silent == []


@pytest.mark.parametrize(
    ("start", "message"), [("2030-01-01", "no rows from"), (3, "pass a time"), ("x", "Cannot find")]
)
def test_bad_span(detector, calm, start, message):
    with pytest.raises(ValueError, match=message):
        detector.explain(calm, start)


def test_one_outage_is_one_incident_through_a_gap_and_a_lull(detector, calm):
    X = scaled(calm[:200], "compute-04", np.r_[50:70, 75:110], 3)
    X = X.drop(X.index[85:90])
    (incident,) = detector.incidents(X).itertuples()
    assert incident.start == calm.index[50]
    assert calm.index[109] <= incident.end < calm.index[125]
    assert incident.nodes[0] == incident.metrics[0][0] == "compute-04"
    assert 2 / 3 < incident.severity < 1, "two thirds of its time go to waiting"
    assert not incident.ongoing
    assert detector.incidents(X[:60])[["ongoing", "ending"]].to_numpy().tolist() == [[True, None]]


@pytest.mark.parametrize(("min_duration", "cooldown"), [(1, 0), (2, 10), (15, 3), ("2min", "2h")])
def test_one_services_incidents_against_a_plain_grouping(detector, calm, min_duration, cooldown):
    least, pause = (2, 120) if cooldown == "2h" else (min_duration, cooldown)
    faulty = np.r_[20, 50:53, 56:70, 78:80, 120:140, 300:330]
    groups = np.split(faulty, np.flatnonzero(np.diff(faulty) - 1 > pause) + 1)
    expected = [list(calm.index[group[[0, -1]]]) for group in groups if len(group) >= least]
    X = calm[:400].copy()
    X.loc[X.index[faulty], ("compute-04", "latency")] *= 20
    found = detector.incidents(X, min_duration=min_duration, cooldown=cooldown)
    assert [[row.start, row.end] for row in found.itertuples()] == expected


def test_leading_nodes_are_those_of_the_incidents(detector, data):
    leaders = detector.leading_nodes(data.test)
    assert (leaders.notna() == (detector.predict(data.test) == -1)).all()
    blamed = detector.incidents(data.test).set_index("start").nodes
    assert len(blamed) >= len(data.faults) > 0
    for fault in data.faults.itertuples():
        assert leaders[fault.start : fault.end].mode()[0] == blamed[fault.start][0] == fault.culprit


def test_of_two_open_incidents_the_one_with_more_evidence_leads(detector, calm):
    X = scaled(calm[:90], "compute-04", slice(20, None), 2)
    X = scaled(X, "storage-06", slice(50, 70), 100)
    leaders = detector.leading_nodes(X).iloc[[40, 60, 85]]
    assert leaders.tolist() == ["compute-04", "storage-06", "compute-04"]


@pytest.mark.parametrize("step", [1, 3, 42])
def test_what_was_already_off_is_blamed_less_however_the_rows_arrive(detector, calm, step):
    series, lenient = ("compute-04", "latency"), copy.copy(detector)
    X = calm[:42].copy()
    X.loc[X.index[28:], series] *= 10
    lenient.offset_ = detector.score_samples(X).min() - 0.1
    X.loc[X.index[35:], [("compute-04", "cpu"), ("compute-04", "memory")]] *= 1000
    stream = lenient.stream()
    for row in range(0, len(X), step):
        stream.update(X[row : row + step])
    assert stream.incident.start == X.index[35]
    familiar = stream.incident.explanation.metrics[series]
    assert familiar == pytest.approx(detector.explain(X, X.index[35]).metrics[series], rel=1e-3)
    new = detector.explain(X[35:]).metrics[series]
    # A mean with a span of 14 rows has come 63% of the way after seven, and it held for less long.
    assert 1 - 0.63 * constants.FAMILIAR_DISCOUNT < familiar / new < 0.7


def test_no_incident_gives_an_empty_frame(detector, calm):
    found = detector.incidents(calm[:5])
    assert found.empty
    assert found.start.dtype == calm.index.dtype

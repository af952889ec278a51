"""What pages, what is only a notice, and what each series' own history makes usual."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_scores, quick
from hypothesis import given
from hypothesis import strategies as st

from skstgcl._scoring import durations

DAY = 1440
SERVICES = ["edge", "orders", "search", "stock", "index", "mailer"]
CALLS = [("edge", "orders"), ("edge", "search"), ("orders", "stock"), ("search", "index")]
LATENCY, REQUESTS, ERRORS = "latency_ms", "requests_per_second", "errors_per_second"


def record(days, start="2026-02-02"):
    index = pd.date_range(start, periods=days * DAY, freq="min")
    rng, minute = np.random.default_rng(0), np.arange(len(index))
    load, columns = np.exp(0.7 * np.sin(2 * np.pi * (minute / DAY - 0.3))), {}

    def noise(size):
        return rng.lognormal(0, size, len(index))

    for service in SERVICES:
        requests = rng.poisson(60 * load * (0.04 if service == "mailer" else 40))
        columns[service, REQUESTS] = requests / 60
        columns[service, ERRORS] = rng.binomial(requests, 2e-4) / 60
        columns[service, LATENCY] = 30 * noise(0.05)
        columns[service, "cpu"] = 20 * load * noise(0.04)
    columns["stock", "disk_used_percent"] = 70 * noise(0.001)
    columns["stock", "FreeableMemory"] = 4e9 * noise(0.01)
    columns["search", "heap_used_bytes"] = 6e8 + 2e8 * (minute / 11.7 % 1)
    columns["search", "availability"] = 100 - rng.poisson(2, len(index)) / 100
    columns["index", "cache_hit_ratio"] = 1 - 0.04 * noise(0.1)
    columns["index", "timeouts_total"] = np.zeros(len(index))
    columns["index", "failures"] = np.zeros(len(index))
    columns["orders", "consumer_lag"] = 200 * noise(0.3)
    return pd.DataFrame(columns, index)


def changed(X, series, start, minutes, times=1, plus=0):
    X = X.copy()
    rows = X.index[start : start + minutes]
    X.loc[rows, series] = X.loc[rows, series] * times + plus
    return X


def found(detector, X):
    return [(i.urgency, i.nodes[0]) for i in detector.incidents(X).itertuples()]


def pages(detector, X):
    return [service for urgency, service in found(detector, X) if urgency == "page"]


@pytest.fixture(scope="module")
def system():
    X = record(4)
    return quick(graph=CALLS).fit(X[: 3 * DAY]), X[3 * DAY :]


CHANGES = {  # series, minutes, factor, addition, and the urgency
    "slow": (("stock", LATENCY), 30, 3, 0, "page"),
    "slow for a moment": (("stock", LATENCY), 3, 3, 0, "notice"),
    "a few slow requests": (("mailer", LATENCY), 5, 30, 0, "notice"),
    "a quiet service stays slow": (("mailer", LATENCY), 20, 30, 0, "page"),
    "as briefly slow for many": (("stock", LATENCY), 5, 30, 0, "page"),
    "busy": (("stock", "cpu"), 120, 4, 0, "notice"),
    "1% fail for an hour": (("orders", ERRORS), 60, 1, 0.6, "page"),
    "0.2% fail for an hour": (("orders", ERRORS), 60, 1, 0.1, "notice"),
    "half of a trickle fail": (("mailer", ERRORS), 90, 1, np.tile([1, 2, 0], 30) / 60, "page"),
    "availability of 99.2%": (("search", "availability"), 60, 1, -0.8, "page"),
    "a cold cache": (("index", "cache_hit_ratio"), 30, 0.5, 0, "page"),
    "no memory left": (("stock", "FreeableMemory"), 30, 0.03, 0, "page"),
    "a larger heap": (("search", "heap_used_bytes"), 200, 2.5, 0, "notice"),
    "a growing backlog": (("orders", "consumer_lag"), 60, 1, 500 * np.arange(60), "page"),
    "a backlog that drains": (
        ("orders", "consumer_lag"),
        25,
        1,
        900 * np.arange(25)[::-1],
        "notice",
    ),
    "users stay away": (("edge", REQUESTS), 40, 0.5, 0, "page"),
    "a callee gets fewer calls": (("index", REQUESTS), 40, 0.5, 0, "notice"),
    "errors in bursts": (("index", "failures"), 60, 1, np.tile([90, 0, 0, 70, 0, 0], 10), "page"),
    "one failed request at night": (("mailer", ERRORS), 1, 1, 1 / 60, None),
    "one timeout on a counter": (("index", "timeouts_total"), 840, 1, 1, None),
}


@pytest.mark.parametrize("name", CHANGES)
def test_only_harm_pages(system, name):
    (detector, X), (series, *change, urgency) = system, CHANGES[name]
    expected = [(urgency, series[0])] if urgency else []
    assert found(detector, changed(X, series, 600, *change)) == expected


@pytest.mark.parametrize(("minutes", "urgency"), [(8, "notice"), (40, "page")])
def test_silence_is_a_gap_in_monitoring_until_it_lasts(system, minutes, urgency):
    detector, X = system
    assert found(detector, changed(X, ["stock"], 600, minutes, np.nan)) == [(urgency, "stock")]


def test_a_filling_disk_pages_in_time_and_says_when(system):
    detector, X = system
    X, stream = (
        changed(X, ("stock", "disk_used_percent"), 100, 600, 1, np.arange(600) / 20),
        detector.stream(),
    )
    stream.update(X[:520])
    assert (stream.incident.urgency, stream.incident.nodes) == ("page", ["stock"])
    assert stream.incident.time_left / pd.Timedelta("1min") == pytest.approx(180, rel=0.2)


def test_a_leak_under_garbage_collection_pages_but_its_limit_is_unknown(system):
    detector, X = system
    X = changed(X, ("search", "heap_used_bytes"), 100, 600, 1, 2e6 * np.arange(600))[:700]
    (incident,) = detector.incidents(X).itertuples()
    assert (incident.urgency, incident.nodes, incident.time_left) == ("page", ["search"], None)


def test_the_unit_of_errors_can_change_the_urgency_but_not_the_score():
    X = changed(record(3), ("orders", ERRORS), 2 * DAY + 600, 60, 1, 1)
    scaled = X * np.where(X.columns.get_level_values(1) == ERRORS, 1e-3, 1)
    ours, theirs = (quick().fit(frame[: 2 * DAY]) for frame in (X, scaled))
    assert_same_scores(ours.score_samples(X[2 * DAY :]), theirs.score_samples(scaled[2 * DAY :]))


def test_two_causes_are_two_incidents_and_their_victims_none(system):
    detector, X = system
    X = changed(X, [(s, LATENCY) for s in ("stock", "orders", "edge")], 600, 120, 1, [150, 90, 50])
    X = changed(X, [(s, ERRORS) for s in ("index", "search", "edge")], 603, 120, 1, [9, 5, 2])
    stream = detector.stream()
    stream.update(X[:630])
    assert [incident.nodes[0] for incident in stream.incidents] == ["stock", "index"]
    stream.accept(stream.incidents[0])
    stream.update(X[630:700])
    assert [incident.nodes[0] for incident in stream.incidents] == ["index"]


def test_a_flood_is_blamed_on_where_it_enters(system):
    detector, X = system
    X = changed(X, [(s, REQUESTS) for s in ("edge", "orders", "stock")], 600, 30, 3)
    assert pages(detector, changed(X, ("stock", LATENCY), 600, 30, 6)) == ["edge"]


def test_a_long_outage_with_lulls_is_one_page(system):
    detector, X = system
    size = np.tile(np.repeat([8, 3, 1, 6], [100, 80, 8, 52]), 4)
    assert pages(detector, changed(X, ("stock", LATENCY), 200, 960, size)) == ["stock"]


def test_the_rate_of_false_alarms_steers_the_threshold(system):
    detector, X = quick(**system[0].get_params()), system[1]
    vars(detector).update(vars(system[0]))
    for number, size in enumerate(np.geomspace(1.15, 4, 16)):
        X = changed(X, ("stock", LATENCY), 60 + 80 * number, 10, size)
    rates = ["1h", "1D", "7D", "365D"]
    counts = [len(detector.set_params(false_alarm_rate=rate).incidents(X)) for rate in rates]
    assert counts == sorted(set(counts), reverse=True)


def test_no_service_sets_the_bar_of_another():
    X = record(4)
    X["mailer", LATENCY] *= np.random.default_rng(1).lognormal(0, 1.5, len(X))
    for start in range(100, 3 * DAY, 333):
        X = changed(X, ("edge", "cpu"), start, 6, 3 + start % 7)
    detector = quick().fit(X[: 3 * DAY])
    assert pages(detector, changed(X[3 * DAY :], ("stock", LATENCY), 600, 30, 2)) == ["stock"]


def test_a_warm_up_that_most_services_have_had_is_usual_for_all_but_a_longer_one_is_not():
    X = record(4)
    for number, service in enumerate(SERVICES[:4]):
        X = changed(X, (service, LATENCY), 500 + 900 * number, 5, 4)
    detector, X = quick().fit(X[: 3 * DAY]), X[3 * DAY :]
    assert pages(detector, changed(X, ("index", LATENCY), 600, 5, 4)) == []
    assert pages(detector, changed(X, ("index", LATENCY), 600, 20, 4)) == ["index"]


@pytest.mark.parametrize(("period", "days"), [(300, 3), (7 * DAY, 21)])
def test_a_job_of_any_period_is_usual_only_when_it_is_due(period, days):
    X = record(days + 7)[["stock", "index"]][::2]
    X.loc[(np.arange(len(X)) * 2 - 130) % period < 30, ("stock", LATENCY)] *= 5
    detector, X = quick().fit(X[: days * DAY // 2]), X[days * DAY // 2 :]
    assert pages(detector, X) == []
    assert pages(detector, changed(X, ("stock", LATENCY), 200, 15, 5)) == ["stock"]


@pytest.mark.parametrize("days_ago", [2.7, 4])
def test_a_shift_in_the_history_is_the_new_normal(days_ago):
    X = changed(record(8)[["stock"]], ("stock", LATENCY), int((7 - days_ago) * DAY), 9 * DAY, 3)
    detector, X = quick().fit(X[: 7 * DAY]), X[7 * DAY :]
    assert found(detector, X) == []
    assert pages(detector, changed(X, ("stock", LATENCY), 600, 30, 3)) == ["stock"]


def test_a_service_that_was_removed_before_the_history_ends_is_not_missed():
    X = record(4)
    X = changed(changed(X, ["index"], 0, DAY, np.nan), ["index"], DAY + 600, 9 * DAY, np.nan)
    assert found(quick().fit(X[: 3 * DAY]), X[3 * DAY :]) == []


def test_replicas_may_scale_down_with_the_load():
    X = record(4)[["edge", "orders"]]
    X = changed(
        X,
        [(s, REQUESTS) for s in ("edge", "orders")],
        3 * DAY,
        DAY,
        np.geomspace(1, 0.3, DAY)[:, None],
    )
    X["orders", "ready_pods"] = np.ceil(X["orders", REQUESTS] / 3)
    assert found(quick().fit(X[: 3 * DAY]), X[3 * DAY :]) == []


def test_an_excluded_outbreak_does_not_make_a_counter_of_errors():
    X = changed(record(3), ("index", "failures"), 900, 60, 1, 50)
    detector = quick().fit(
        X[: 2 * DAY],
        exclude=(X.index[: 2 * DAY] > X.index[900]) & (X.index[: 2 * DAY] < X.index[970]),
    )
    X = changed(X[2 * DAY :], ("index", "failures"), 600, 90, 1, 400)
    (incident,) = detector.incidents(X).itertuples()
    assert (incident.urgency, incident.end) == ("page", X.index[689])


def test_accepted_errors_stay_accepted_as_the_load_grows(system):
    detector, X = system[0], system[1].copy()
    X.loc[X.index[30:], ("index", "failures")] = X["index", REQUESTS][30:] / 20
    X.loc[X.index[30:], ("index", ERRORS)] = X["index", REQUESTS][30:] / 20
    stream = detector.stream()
    stream.update(X[:90])
    stream.accept(stream.incident)
    stream.update(X[90:])
    assert not stream.events


def test_few_requests_make_a_wide_spread():
    X = record(4)[["edge", "orders"]]
    spread = 6 / X["orders", REQUESTS]
    X["orders", LATENCY] = 30 * np.exp(np.random.default_rng(0).normal(0, spread))
    detector = quick().fit(X[: 3 * DAY])
    at_night, at_noon = (changed(X[3 * DAY :], ("orders", LATENCY), row, 6, 3) for row in (50, 770))
    assert [pages(detector, rows) for rows in (at_night, at_noon)] == [[], ["orders"]]


@given(seed=st.integers(0, 99), n_rows=st.integers(1, 40))
def test_held_sizes_against_a_plain_loop(seed, n_rows):
    rows = durations.with_past(np.random.default_rng(seed).exponential(size=(n_rows, 1)), None, 16)
    for duration, sizes in zip([1, 2, 4, 8, 16], durations.held(rows, 16), strict=True):
        for row, size in enumerate(sizes[:, 0], start=16):
            window = rows[row - duration : row, 0]
            means = window.reshape(min(duration, 4), -1).mean(axis=1)
            goes_on = duration <= 4 or means[:2].min() <= 2 * window[-1]
            assert size == pytest.approx(means.min() * goes_on)


def test_a_ramp_climbs_and_a_step_does_not():
    time = np.arange(200.0)
    rows = np.stack([time / 100, (time > 100) + time / 1e4], axis=1)
    climb = durations.climb(rows, 64)
    np.testing.assert_allclose(climb[:, 0], 0.01)
    assert (climb[:, 1] < 2e-4).all()

"""What an engineer on call reads and decides: the summary, planned work, and why nothing paged."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import quick
from shop import CPU, GRAPH, LATENCY, MEMORY, PODS, REQUESTS, Fault, at, record

from skstgcl import GroupedDetector
from skstgcl._incidents.quantities import Unit, roughly

SLOW_DB = Fault("postgres", 74, 2, LATENCY, 8)


def rows(*faults, hours=78):
    return record(hours, faults)[at(72) :]


def pages(incidents):
    found = incidents[incidents.urgency == "page"]
    return [(incident.nodes[0], incident.start) for incident in found.itertuples()]


@pytest.fixture(scope="module")
def shop():
    return quick(graph=GRAPH, max_epochs=0).fit(record(72))


@pytest.fixture(scope="module")
def grouped():
    return GroupedDetector(quick(max_epochs=0), lambda name: name == "payment").fit(record(72))


def test_a_summary_says_what_since_when_why_and_who_suffers(shop):
    X, stream = rows(Fault("redis", 74, 2, "silent")), shop.stream()
    (summary,) = shop.incidents(X).summary
    assert summary.startswith("redis has stopped reporting. Since 10 Sep 02:00 WEST. It is urgent")
    assert "Second suspect: cart. Callers that suffer: cart, " in summary
    assert "catalog" not in summary
    stream.update(X)
    assert stream.events[-1].summary == summary


def test_a_notice_says_that_it_does_no_harm(shop):
    (summary,) = shop.incidents(rows(Fault("cart", 74, 2, MEMORY, 2))).summary
    assert summary.startswith(f"cart: {MEMORY} rose to 4")
    assert " MB (expected 2" in summary
    assert "no harm" in summary


@pytest.fixture(scope="module")
def host():
    usual = {
        "latency_seconds": 0.1,
        "response_time_ms": 400,
        "duration": 0.1,
        "requests_per_second": 50,
        "errors_per_second": 0.05,
        "request_duration_seconds_count": 50,
        "disk_used_percent": 40,
        "cpu_ratio": 0.2,
        "network_packets": 5000,
    }
    times = pd.date_range("2026-01-05", periods=900, freq="min")
    noise = np.random.default_rng(0).lognormal(0, 0.01, (900, len(usual)))
    columns = pd.MultiIndex.from_tuples([("proxy" if "count" in m else "api", m) for m in usual])
    frame = pd.DataFrame(noise * [*usual.values()], times, columns)
    frame["api", "availability"] = 0.9999 - 1e-5 * noise[:, 0]
    frame["api", "sent_bytes_total"] = np.cumsum(6e7 * noise[:, 1])
    return quick(max_epochs=0).fit(frame[:600]), frame[600:]


@pytest.mark.parametrize(
    ("metric", "values", "words"),
    [
        ("latency_seconds", (0.8424, 0.105), "rose to 842 ms (expected 105 ms)"),
        ("response_time_ms", (2500, 400), "rose to 2.5 s (expected 400 ms)"),
        ("duration", (0.8424, 0.1), "rose to 0.842 (expected 0.1)"),
        ("requests_per_second", (3, 1250), "fell to 3/s (expected 1,250/s)"),
        ("request_duration_seconds_count", (3, 50), "fell to 3 (expected 50)"),
        ("availability", (0.993, 0.9999), "fell to 99.3% (expected 99.99%)"),
        ("cpu_ratio", (0.9, 0.2), "rose to 90% (expected 20%)"),
        ("network_packets", (2e6, 5000), "rose to 2 million (expected 5,000)"),
        ("sent_bytes_total", (6e8, 6e7), "rose to 10 MB/s (expected 1 MB/s)"),
    ],
)
def test_values_are_in_the_unit_of_the_name(host, metric, values, words):
    schema = (model := host[0]._model).schema
    cell = schema.cells[[name for _, name in schema.series].index(metric)]
    assert Unit.of(model, divmod(cell, len(schema.nodes))).change(*values) == words


def test_errors_are_also_a_share_of_the_requests(host):
    detector, X = host[0], host[1].copy()
    X.loc[X.index[50:90], ("api", "errors_per_second")] *= 120
    assert "/s), about 12% of its requests." in detector.incidents(X).summary[0]


def test_a_disk_that_fills_says_when_it_runs_out(host):
    detector, X = host[0], host[1].copy()
    X["api", "disk_used_percent"] += np.linspace(0, 45, len(X))
    disk = detector.incidents(X).iloc[-1]
    hours = disk.time_left / pd.Timedelta("1h")
    assert 1 < hours < 3  # 15 points are left, at 9 an hour
    assert f"It runs out in about {roughly(60 * hours)}." in disk.summary
    assert [roughly(m) for m in (1, 80, 185, 4000)] == [
        "1 minute",
        "80 minutes",
        "3 hours",
        "3 days",
    ]


@pytest.mark.parametrize(
    ("fault", "begins", "names"),
    [
        (SLOW_DB, "It did page. postgres", LATENCY),
        (Fault("payment", 74, 2, LATENCY, 1), "Too small", "usual range"),
        (Fault("payment", 74, 2, LATENCY, 1.35), "Too small", f"{LATENCY} of payment rose"),
        (Fault("payment", 74, 0.03, LATENCY, 4), "Too brief", "for 2 minutes"),
        (Fault("payment", 74, 2, LATENCY, 0.3), "A harmless kind", "fell"),
        (Fault("cart", 74, 2, CPU, 3), "A harmless kind", "It raised a notice."),
        (Fault("gateway", 74, 2, REQUESTS, 2.5), "Explained by load", CPU),
        (Fault("gateway", 74, 0.2, "silent"), "Too brief", "no fresh data for 12 minutes"),
    ],
)
def test_why_there_was_no_page(shop, fault, begins, names):
    sentence = shop.why_no_page(rows(fault), fault.service, fault.start, fault.end)
    assert sentence.startswith(begins)
    assert names in sentence


def test_one_failure_among_few_requests_is_named_as_such():
    rng, times = np.random.default_rng(0), pd.date_range("2026-01-05", periods=1500, freq="min")
    columns = {"requests": rng.poisson(20, 1500), "errors": rng.poisson(0.02, 1500)}
    X = pd.DataFrame({("api", name): values for name, values in columns.items()}, times)
    X.loc[times[1440:], ("api", "errors")] = (np.arange(60) == 30) * 2
    detector = quick(max_epochs=0).fit(X[:1440])
    assert detector.why_no_page(X[1440:], "api", times[1465], times[1475]).startswith("Too few req")


def test_why_knows_victims_new_normals_windows_and_groups(shop, grouped):
    X, span = rows(SLOW_DB), (at(74), at(76))
    assert "another service's page. postgres" in shop.why_no_page(X, "catalog", *span)
    for service in ("postgres", "catalog"):
        sentence = shop.why_no_page(X, service, *span, maintenance=[(*span, "postgres")])
        assert sentence.startswith("In maintenance")
    lasting = rows(Fault("payment", 74, 99, LATENCY, 4), hours=104)
    assert shop.why_no_page(lasting, "payment", at(102)).startswith("Accepted")
    assert grouped.why_no_page(lasting, "payment", *span).startswith("It did page")
    for detector in (shop, grouped):
        with pytest.raises(ValueError, match="no service 'paymnet'"):
            detector.why_no_page(X, "paymnet")


@pytest.mark.parametrize(
    "fault",
    [
        SLOW_DB,
        Fault("payment", 74, 2, "failing", 0.3),
        Fault("redis", 74, 2, "silent"),
        Fault("gateway", 74, 3, REQUESTS, 0.3),
        Fault("cart", 74, 2, PODS, 0.3),
    ],
    ids=lambda fault: fault.what,
)
def test_a_window_holds_a_page_back_until_it_ends(shop, fault):
    X, early = rows(fault), fault.end - pd.Timedelta("30min")
    assert pages(shop.incidents(X)) == [(fault.service, fault.start)]
    for services in (fault.service, None):
        assert shop.incidents(X, maintenance=[(fault.start, fault.end, services)]).empty
        late = shop.incidents(X, maintenance=[(fault.start, early, services)])
        assert pages(late) == [(fault.service, early + pd.Timedelta("2min"))]


def test_other_services_page_during_a_window(shop, grouped):
    X = rows(SLOW_DB, Fault("payment", 74, 1, LATENCY, 8))
    windows = pd.DataFrame({"start": ["2026-09-10 02:00"], "end": "2026-09-10 04:00"})
    found = shop.incidents(X, maintenance=windows.assign(services="postgres"))
    assert pages(found) == [("payment", at(74))]
    assert "postgres" not in found.summary[0]
    found = grouped.incidents(X, maintenance=windows.assign(services="payment"))
    assert set(found.group) == {False}
    stream = grouped.stream(maintenance=windows)
    stream.plan_maintenance(at(77), at(78), "payment")
    stream.update(X)
    assert (stream.events, stream.maintenance.services.tolist()) == ([], [None, ["payment"]])


def test_a_window_closes_an_open_page_in_a_batch_and_in_a_pickled_stream(shop):
    X, window = rows(SLOW_DB)[at(73.5) : at(77)], (at(74.5), at(75), ["postgres"])
    stream, closed = shop.stream(), []
    stream.plan_maintenance(*window)
    for first in range(0, len(X), 7):
        stream = pickle.loads(pickle.dumps(stream))
        stream.update(X[first : first + 7])
        closed += [(e.start, e.end, e.ending) for e in stream.events if e.status == "closed"]
    batch = shop.incidents(X, maintenance=[window])
    assert closed == list(batch[["start", "end", "ending"]].itertuples(index=False, name=None))
    assert list(batch.ending) == ["maintenance", "recovered"]


def test_a_successor_takes_over_the_window_and_not_its_fault_as_normal(shop):
    X, old, new = rows(SLOW_DB), shop.stream(maintenance=[(at(74), at(75))]), shop.stream()
    for stream in (old, new):
        stream.update(X[: at(74.5)])
    new.take_over(old)
    new.update(X[at(74.51) : at(75)])
    assert new.events == new.incidents == []
    new.update(X[at(75.01) : at(75.5)])
    assert [(i.nodes[0], i.urgency) for i in new.incidents] == [("postgres", "page")]


def test_windows_over_row_numbers(small):
    detector, X = (
        quick(max_epochs=0, n_nodes=4).fit(small.train.to_numpy()),
        small.train.to_numpy()[:80].copy(),
    )
    X[30:60] *= 30
    stream = detector.stream(maintenance=[(30, 44)])
    stream.update(X)
    assert stream.events[0].start == detector.incidents(X, maintenance=[(30, 44)]).start[0] == 45


@pytest.mark.parametrize(
    ("maintenance", "message"),
    [
        ([(at(75), at(74))], "ends before it starts"),
        ([(at(74), at(75), "postgress")], "names 'postgress'"),
        ([(at(74), at(75), [])], "empty list of services"),
        ([("tonight", at(75))], "'tonight' is no time"),
        ([(at(74), None)], "None is no time"),
        ([(3, 9)], "give times"),
        ((at(74), at(75)), "a list of"),
    ],
)
def test_a_bad_window_is_refused(shop, maintenance, message):
    X = rows(hours=73)
    with pytest.raises(ValueError, match=message):
        shop.incidents(X, maintenance=maintenance)
    with pytest.raises(ValueError, match=message):
        shop.stream(maintenance=maintenance).update(X)

"""What an on-call engineer expects a page for, and what not, with default parameters."""

import pandas as pd
import pytest
from shop import CPU, ERRORS, GRAPH, LATENCY, MEMORY, PODS, REQUESTS, Fault, at, record

from skstgcl import AdaptiveSTGraphDetector

pytestmark = pytest.mark.filterwarnings("ignore:X lacks")


class OnCall:
    def __init__(self, hours=72, history=(), params=(), **system):
        self.hours, self.history, self.system = hours, list(history), system
        self.detector = AdaptiveSTGraphDetector(device="cpu", random_state=0, **dict(params))
        self.detector.fit(record(hours, history, **system))

    def rows(self, faults, until=None):
        until = until or max(fault.hour + fault.hours for fault in faults) + 3
        return record(until, [*self.history, *faults], **self.system)[at(self.hours) :]

    def pages(self, *faults, until=None):
        return self.detector.incidents(self.rows(faults, until))

    def is_paged_once_for_each(self, *faults, within="10min"):
        pages = self.pages(*faults)
        assert len(pages) == len(faults), pages
        for fault, page in zip(faults, pages.itertuples(), strict=True):
            assert fault.service in (page.nodes[0], None), page
            assert fault.start <= page.start <= fault.start + pd.Timedelta(within), page
            assert abs(page.end - fault.end) <= pd.Timedelta("10min"), page
            assert page.metrics[0][0] == page.nodes[0] or fault.service is None, page
            assert page.ending == "recovered", page
        return pages


@pytest.fixture(scope="module")
def on_call():
    return OnCall()


FAULTS = {
    "slow database": Fault("postgres", 80, 0.5, LATENCY, 5),
    "slow cache": Fault("redis", 91, 1, LATENCY, 3),
    "slow middle tier": Fault("cart", 85, 0.5, LATENCY, 20),
    "failing payments": Fault("payment", 88, 0.5, "failing", 0.1),
    "failing database": Fault("postgres", 77, 0.2, "failing", 0.5),
    "lost visitors": Fault(None, 90, 1, REQUESTS, 0.7),
    "one service's lost traffic": Fault("redis", 90, 1, REQUESTS, 0.2),
    "one service's own load": Fault("postgres", 83, 1, REQUESTS, 4),
    "busy loop": Fault("catalog", 79, 0.5, CPU, 4),
    "lost pods": Fault("checkout", 80, 3, PODS, 0.2),
    "dead callee": Fault("redis", 80, 1, "silent"),
    "dead monitoring": Fault(None, 80, 1, "silent"),
    "long outage": Fault("payment", 75, 15, "failing", 0.8),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_pages_once_for_the_right_service(on_call, name):
    on_call.is_paged_once_for_each(FAULTS[name])


def test_frozen_values_page(on_call):
    pages = on_call.is_paged_once_for_each(Fault("payment", 80, 2, "frozen"), within="20min")
    assert pages.changes[0][0]["direction"] == "frozen"


def test_a_leak_pages_before_it_ends(on_call):
    on_call.is_paged_once_for_each(Fault("cart", 75, 72, MEMORY, 2.4, True), within="48h")


def test_a_second_fault_has_its_own_incident(on_call):
    first, second = Fault("payment", 76, 8, "failing", 0.5), Fault("redis", 79, 1, LATENCY, 4)
    on_call.is_paged_once_for_each(first, second)


def test_an_old_warning_does_not_swallow_the_page_for_an_outage(on_call):
    warning, outage = Fault("payment", 76, 4, MEMORY, 2), Fault("payment", 78, 1, LATENCY, 5)
    pages = on_call.is_paged_once_for_each(warning, outage)
    assert [metrics[0][1] for metrics in pages.metrics] == [MEMORY, LATENCY]


def test_an_incident_stays_open_when_its_service_dies(on_call):
    failing, dead = Fault("redis", 80, 3, "failing", 0.4), Fault("redis", 80.5, 2.5, "silent")
    (page,) = on_call.pages(failing, dead).itertuples()
    assert page.nodes[0] == "redis"
    assert abs(page.end - dead.end) <= pd.Timedelta("10min")


@pytest.mark.parametrize(
    "change",
    [
        Fault("postgres", 80, 2, LATENCY, 0.3),
        Fault("gateway", 80, 2, REQUESTS, 1.8),
        Fault("cart", 80, 2, PODS, 2),
        Fault("cart", 80, 2, MEMORY, 0.6),
        Fault("cart", 80, 2, MEMORY, 1.04),
    ],
    ids=["faster", "a sale", "more pods", "less memory", "too small to matter"],
)
def test_good_news_does_not_page(on_call, change):
    assert on_call.pages(change).empty


def test_a_calm_week_pages_once_at_most(on_call):
    assert len(on_call.pages(until=240)) <= 1


def test_first_errors_page_and_a_lone_one_does_not():
    X, series = record(54), ("payment", ERRORS)
    history, X = X[: at(47.99)].drop(columns=[series], errors="ignore"), X[at(48) :].copy()
    detector = AdaptiveSTGraphDetector(device="cpu", random_state=0).fit(history)
    X[series] = float("nan")
    X.loc[at(49) : at(49.05), series] = 1 / 240
    X.loc[at(52) : at(52.5), series] = 0.5
    X.loc[at(52.4), series] = 2
    (page,) = detector.incidents(X).itertuples()
    assert page.metrics[0] == series
    assert page.changes[0] == {"direction": "up", "observed": 2, "expected": 0}
    assert at(52) <= page.start < at(52.2)


def test_a_lasting_change_becomes_the_new_normal_and_hides_no_other_fault(on_call):
    deploy, later = Fault("catalog", 74, 99, LATENCY, 6), Fault("payment", 101, 1, LATENCY, 4)
    first, second = on_call.pages(deploy, later, until=106).itertuples()
    assert (first.nodes[0], first.ending) == ("catalog", "new normal")
    assert abs(first.end - first.start - pd.Timedelta("1D")) < pd.Timedelta("1h")
    assert (second.nodes[0], second.start) == ("payment", later.start)


def test_accepting_a_deploy_ends_it_for_that_service_alone(on_call):
    deploy, other = Fault("catalog", 74, 99, MEMORY, 1.8), Fault("payment", 75, 99, "failing", 0.5)
    X, stream = on_call.rows([deploy, other], 82), on_call.detector.stream()
    stream.update(X[: at(76)])
    ours, theirs = stream.incidents
    assert (ours.nodes, stream.incident.start) == (["catalog"], theirs.start)
    stream.accept(ours)
    assert [(event.status, event.ending) for event in stream.events] == [("closed", "new normal")]
    stream.update(X[at(76.01) :])
    assert not stream.events
    assert [incident.nodes[0] for incident in stream.incidents] == ["payment"]
    with pytest.raises(ValueError, match="not open"):
        stream.accept(ours)


def test_severity_ranks_by_harm(on_call):
    harms = [(MEMORY, 2), ("failing", 0.02), ("failing", 0.9)]
    faults = [Fault("payment", 76 + 3 * n, 0.5, *harm) for n, harm in enumerate(harms)]
    warning, few_errors, outage = on_call.is_paged_once_for_each(*faults).severity
    assert 0 < warning < few_errors < outage / 2


def test_outages_in_the_history_blind_nothing():
    history = [Fault("redis", hour, 3, LATENCY, 10) for hour in (5, 21, 39, 58)]
    on_call = OnCall(history=[*history, Fault("payment", 30, 2, "silent")])
    on_call.is_paged_once_for_each(
        Fault("redis", 78, 0.5, LATENCY, 3), Fault("payment", 84, 0.5, "silent")
    )


def test_a_nightly_job_is_normal_only_at_night():
    on_call = OnCall(96, [Fault("postgres", 3 + 24 * day, 0.3, CPU, 6) for day in range(9)])
    on_call.is_paged_once_for_each(Fault("postgres", 134, 0.3, CPU, 6))


def test_the_first_weekend_is_quiet():
    assert OnCall(96, weekend=0.65).pages(until=180).empty


def test_half_a_day_of_history_is_enough_to_see_lost_traffic():
    fault = Fault("gateway", 20, 1, REQUESTS, 0.1)
    (page,) = OnCall(12, params={"graph": GRAPH}).pages(fault).itertuples()
    assert (page.urgency, page.nodes[0]) == ("page", "gateway")
    assert fault.start <= page.start <= fault.start + pd.Timedelta("10min")


def test_services_that_scale_to_zero_may_stop():
    on_call = OnCall(48, params={"scale_to_zero": ["gateway"], "graph": GRAPH})
    assert on_call.pages(Fault("gateway", 50, 2, "silent")).empty
    on_call.is_paged_once_for_each(Fault("postgres", 50, 2, "silent"))


def test_metrics_of_unknown_kind_page_too():
    on_call = OnCall(48, params={"metric_kinds": None})
    on_call.is_paged_once_for_each(
        Fault("catalog", 52, 0.5, CPU, 4), Fault("payment", 56, 0.5, LATENCY, 5)
    )

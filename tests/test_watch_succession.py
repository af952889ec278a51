"""What a stream offers a long-running program: its latest row, accepting, and a change of model."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_scores, quick

from skstgcl.watch.ledger import Ledger

pytestmark = pytest.mark.filterwarnings("ignore:X has columns")

SERVICES = ["web", "cart", "db", "mail"]
TIMES = pd.date_range("2026-01-05", periods=600, freq="min", tz="UTC")


def system(services=SERVICES, **faults):
    """Each fault is a service's latency, ten times as high in a span of rows."""
    columns = pd.MultiIndex.from_product([SERVICES, ["latency", "requests"]])
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(0, 0.03, (600, 8)), TIMES, columns)
    for service, (start, stop) in faults.items():
        frame.loc[TIMES[start:stop], (service, "latency")] *= 10
    return frame[services]


@pytest.fixture(scope="module")
def old():
    return quick().fit(system(SERVICES[:3])[:300])


@pytest.fixture(scope="module")
def new():
    """Its grid differs: it has one more service, and one more metric."""
    frame = system(SERVICES[::-1])[:300]
    frame["cart", "errors"] = np.where(np.arange(300) == 100, 0.1, np.nan)
    return quick().fit(frame)


def streamed(detector, frame, **options):
    stream = detector.stream(**options)
    stream.update(frame)
    return stream


def story(stream, frame):
    stream.update(frame)
    return [
        (event.status, event.nodes[0], event.start)
        for event in stream.events
        if event.status != "escalated"
    ]


def test_the_latest_row_is_that_of_the_batch(old):
    frame = system(SERVICES[:3], db=(340, 400))[300:350]
    stream = streamed(old, frame)
    assert stream.leading_nodes.equals(old.leading_nodes(frame))
    stream = pickle.loads(pickle.dumps(stream))
    assert stream.last_time == frame.index[-1]
    assert_same_scores(stream.last_score, old.score_samples(frame)[-1])
    assert_same_scores(stream.node_scores, old.node_scores(frame).iloc[-1])


@pytest.mark.parametrize("min_duration", [2, 200])
def test_open_incidents_keep_their_start_and_blame(old, new, min_duration):
    frame = system(db=(320, 450), web=(360, 420))
    previous = streamed(old, frame[300:400])
    stream = streamed(new, frame[300:400], min_duration=min_duration)
    stream.take_over(previous)
    assert not stream.events
    assert [incident.nodes[0] for incident in stream.incidents] == ["db", "web"]
    for was, now in zip(previous.incidents, stream.incidents, strict=True):
        assert (now.start, now.metrics, now.changes) == (was.start, was.metrics, was.changes)
    assert story(stream, frame[400:]) == [
        ("closed", "web", TIMES[360]),
        ("closed", "db", TIMES[320]),
    ]


def test_what_was_accepted_stays_normal(old, new):
    frame = system(db=(320, 600), web=(450, 470))
    previous = streamed(old, frame[300:340])
    previous.accept(previous.incident)
    previous.update(frame[340:400])
    stream = streamed(new, frame[300:400])
    assert stream.incident
    stream.take_over(previous)
    assert [service for _, service, _ in story(stream, frame[400:])] == ["web", "web"]


@pytest.mark.parametrize("is_accepted", [False, True])
def test_errors_that_only_one_model_has_a_series_for(old, new, is_accepted):
    frame = system()
    frame["cart", "errors"] = np.where(np.arange(600) > 320, 5 + np.arange(600) % 3, np.nan)
    for first, second in [(old, new), (new, old)]:
        previous = streamed(first, frame[300:360])
        if is_accepted:
            previous.accept(previous.incident)
        previous.update(frame[360:400])
        stream = streamed(second, frame[300:400])
        stream.take_over(previous)
        assert stream.events == story(stream, frame[400:]) == []
        assert [i.metrics for i in stream.incidents] == [[("cart", "errors")]] * (not is_accepted)


def test_a_fault_in_a_new_service_opens_at_the_change(old, new):
    frame = system(mail=(380, 420))
    stream = streamed(new, frame[300:400])
    stream.take_over(streamed(old, frame[300:400]))
    assert [
        (event.status, event.nodes) for event in stream.events if event.status != "escalated"
    ] == [("opened", ["mail"])]


def test_a_refusal_changes_nothing(old, new):
    frame = system(mail=(380, 420))
    stream = streamed(old, frame[300:400])
    before = pickle.dumps(stream)
    with pytest.raises(ValueError, match="same timestamp"):
        stream.take_over(streamed(new, frame[300:399]))
    with pytest.raises(ValueError, match="lacks 'mail'"):
        stream.take_over(streamed(new, frame[300:400]))
    assert pickle.dumps(stream) == before


@pytest.fixture
def twins(old):
    """A stream with two incidents that have one start."""
    stream = streamed(old, system(SERVICES[:3], db=(320, 450), web=(360, 450))[300:400])
    first, second = stream._tracker.episodes
    stream._tracker.episodes = [first, replace(second, first_stamp=first.first_stamp)]
    return stream


def test_accept_tells_apart_incidents_with_one_start(twins):
    for accepted, other in (twins.incidents, twins.incidents[::-1]):
        stream = copy.copy(twins)
        stream.accept(accepted)
        assert [incident.nodes for incident in stream.incidents] == [other.nodes]
        with pytest.raises(ValueError, match="is not open"):
            stream.accept(accepted)


def test_so_does_the_ledger(twins):
    ledger = Ledger()
    ledger.note([replace(incident, status="opened") for incident in twins.incidents], TIMES[0])
    twins.accept(twins.incidents[1])
    (closed,) = ledger.note(twins.events, TIMES[1])
    assert (closed.entry.id, closed.entry.service) == (2, "web")
    assert [entry.service for entry, _ in ledger.paired(twins.incidents)] == ["db"]


def test_a_label_moves_only_when_the_blame_has_clearly_moved(twins):
    ledger, incident, named = Ledger(), twins.incidents[0], []
    ledger.note([replace(incident, status="opened")], TIMES[0])
    for blame in ({"web": 1.5, "db": 1.0}, {"web": 3.0, "db": 1.0}, {"db": 1.2, "web": 1.0}):
        explanation = replace(incident.explanation, nodes=pd.Series(blame))
        events = ledger.relabel([replace(incident, explanation=explanation)], TIMES[1])
        named.append((ledger.entries[0].service, len(events)))
    assert named == [("db", 0), ("web", 1), ("web", 0)]

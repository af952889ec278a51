import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_scores, flat, quick, scaled
from hypothesis import given
from hypothesis import strategies as st

from skstgcl._scoring import chain


@pytest.fixture(scope="module")
def hasty(data):
    """Its short horizon brings new normals and their resets into a few hundred rows."""
    return quick(drift_horizon=60).fit(flat(data.train).assign(pool__size=8.0))


@given(
    seed=st.integers(0, 999),
    cuts=st.sets(st.integers(1, 239), max_size=12),
    gaps=st.dictionaries(st.integers(1, 239), st.sampled_from([1, 2, 3, 30, 500]), max_size=4),
    resume=st.booleans(),
)
def test_stream_equals_batch(hasty, data, seed, cuts, gaps, resume):
    rng = np.random.default_rng(seed)
    X = flat(scaled(data.test[:240], "compute-02", slice(rng.integers(100), None), 1.5))
    X["pool__size"] = np.repeat(rng.choice([0.0, 8, 9, 10], 30), 8)
    X = X.mask(rng.random(X.shape) < 0.05)
    X.iloc[rng.integers(240, size=3)] = np.nan
    X.index += pd.to_timedelta(np.cumsum([gaps.get(row, 0) for row in range(240)]), "min")

    stream, scores, closed = hasty.stream(), [], []
    for rows in np.split(np.arange(240), sorted(cuts)):
        scores.append(stream.update(X.iloc[rows]))
        stream = pickle.loads(pickle.dumps(stream)) if resume else stream
        closed += [event for event in stream.events if event.status == "closed"]
    assert_same_scores(np.concatenate(scores), hasty.score_samples(X))
    reported = sorted(closed + stream.incidents, key=lambda incident: incident.start)
    batch = hasty.incidents(X)[["start", "end", "nodes"]].to_numpy().tolist()
    assert [[i.start, i.end, i.nodes] for i in reported] == batch


def test_an_outage_opens_and_closes_once_and_names_the_culprit(detector, calm):
    X = scaled(calm[:120], "storage-06", slice(40, 60), 3)
    stream, events = detector.stream(), []
    for time, row in X.iterrows():
        stream.update(row)
        events += [(time, event) for event in stream.events]
    assert [(event.status, event.urgency) for _, event in events] == [
        ("opened", "notice"),
        ("escalated", "page"),
        ("closed", "page"),
    ]
    (opened_at, opened), _, (_, closed) = events
    assert opened.start == X.index[40]
    assert opened_at == X.index[41]
    assert opened.nodes[0] == closed.nodes[0] == "storage-06"
    assert stream.incident is None


def test_arrays_row_by_row(small):
    fitted, X = quick(n_nodes=4).fit(small.train.to_numpy()), small.test.to_numpy()[:30]
    stream = fitted.stream()
    assert_same_scores(np.concatenate([stream.update(row) for row in X]), fitted.score_samples(X))


@pytest.mark.parametrize(
    ("message", "spoil"),
    [
        ("late", lambda X: X[5:15]),
        ("a duplicate", lambda X: X[9:10]),
        ("not sorted", lambda X: X.iloc[[10, 12, 11]]),
        ("not numeric", lambda X: flat(X[10:11]).assign(**{"network-00__cpu": "high"})),
        ("timestamps", lambda X: X[10:11].to_numpy()),
        ("time zone", lambda X: X[10:11].tz_localize("UTC")),
    ],
)
def test_bad_row_leaves_the_state_untouched(detector, data, message, spoil):
    stream = detector.stream()
    stream.update(data.test[:10])
    before = pickle.dumps(stream)
    with pytest.raises(ValueError, match=message):
        stream.update(spoil(data.test))
    assert pickle.dumps(stream) == before


def test_interrupt_between_chunks_leaves_the_state_untouched(detector, data, monkeypatch):
    stream = detector.stream()
    before, calls, apply = pickle.dumps(stream), iter([True, False]), chain.apply

    def fail_the_second_time(*args):
        if next(calls):
            return apply(*args)
        raise KeyboardInterrupt

    monkeypatch.setattr(chain, "apply", fail_the_second_time)
    with pytest.raises(KeyboardInterrupt):
        stream.update(data.test.drop(data.test.index[100:110]))  # a gap ends a chunk
    assert pickle.dumps(stream) == before


def test_state_does_not_grow(detector, data):
    stream, sizes = detector.stream(), []
    for part in (data.train[:200], data.train[200:]):
        stream.update(part[:-1])
        stream.update(part[-1:])
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[1] - sizes[0] < 100, "bytes, after 4,000 more rows"


def test_new_service_is_reported_once_and_changes_nothing(detector, calm, recwarn):
    X = flat(calm[:20]).assign(newcomer__cpu=1.0)
    stream = detector.stream()
    scores = np.concatenate([stream.update(X[row : row + 1]) for row in range(20)])
    assert_same_scores(scores, detector.score_samples(calm[:20]))
    assert stream.unscored == ["newcomer__cpu"]
    assert sum("newcomer__cpu" in str(warning.message) for warning in recwarn) == 1


@pytest.mark.filterwarnings("ignore:X ")
def test_a_row_of_only_new_services_does_not_stop_a_running_stream(detector, calm):
    stream = detector.stream()
    stream.update(calm[:5])
    stream.update(pd.Series({"newcomer__cpu": 1.0}, name=calm.index[5]))
    assert (stream.n_rows, stream.unscored) == (6, ["newcomer__cpu"])


def test_missing_service_is_an_incident_and_hides_no_other(detector, calm):
    X = scaled(calm[:200], "storage-06", slice(150, 170), 3)
    stream = detector.stream()
    stream.update(X[:50])
    assert stream.silent == []
    with pytest.warns(UserWarning, match="silent"):
        stream.update(X[50:165].drop(columns="compute-02", level=0))
    assert stream.silent == ["compute-02"]
    assert [incident.nodes[0] for incident in stream.incidents] == ["compute-02", "storage-06"]

import io

import numpy as np
import pandas as pd
import pytest
import skops.io
from helpers import assert_same_scores, quick, scaled
from sklearn.base import clone

from skstgcl import GroupedDetector

GROUPS = {"network-00": "front", "compute-01": "front", "compute-02": "back", "storage-03": "back"}
FRONT, BACK = ["network-00", "compute-01"], ["compute-02", "storage-03"]


@pytest.fixture(scope="module")
def grouped(small):
    return GroupedDetector(quick(), pd.Series(GROUPS)).fit(small.train)


def test_equals_separate_detectors_that_share_the_false_alarms(grouped, small):
    X, alone = small.test, quick(false_alarm_rate=0.0025)
    parts = [(clone(alone).fit(small.train[nodes]), X[nodes]) for nodes in (FRONT, BACK)]
    worst = np.min([detector.decision_function(part) for detector, part in parts], axis=0)
    assert_same_scores(grouped.decision_function(X), worst)
    back, part = parts[1]
    assert_same_scores(grouped.node_scores(X)[BACK], back.node_scores(part))
    assert_same_scores(grouped.adjacency(X).loc[BACK, BACK], back.adjacency(part))
    assert (grouped.adjacency(X).loc[BACK, FRONT] == 0).all(axis=None)
    np.testing.assert_array_equal(grouped.observed_and_expected(X)[0], X)
    assert grouped.score(X) == pytest.approx(np.mean([d.score(part) for d, part in parts]))


def test_incidents_name_their_group_in_a_batch_and_a_stream(grouped, small):
    X = scaled(small.train[:90], "storage-03", slice(20, 30), 5)
    X = scaled(X, "compute-01", slice(80, None), 5)
    incidents, stream = grouped.incidents(X), grouped.stream()
    assert incidents.group.tolist() == ["back", "front"]
    stream.update(X)
    assert {event.start for event in stream.events} == set(incidents.start)
    assert stream.incident.nodes[0] == "compute-01"


def test_a_refused_row_leaves_the_stream_as_it_was(grouped, small):
    stream = grouped.stream()
    stream.update(small.test[:10])
    with pytest.raises(ValueError, match="late"):
        stream.update(small.test[5:12])
    assert_same_scores(stream.update(small.test[10:]), grouped.score_samples(small.test)[10:])


def test_a_whole_group_may_be_absent(grouped, small):
    with pytest.warns(UserWarning, match="count as silent"):
        assert sorted(grouped.explain(small.test[FRONT]).silent) == BACK
    later = clone(grouped).fit(small.train)
    back = later.detectors_["back"].score_samples(small.test[BACK])
    later.partial_fit(small.train[FRONT] * 2)
    np.testing.assert_array_equal(later.detectors_["back"].score_samples(small.test[BACK]), back)


def test_regions_keep_their_prefix_and_the_graph_may_touch_only_some(small):
    X = pd.DataFrame({f"{r}__{s}__cpu": small.train[s, "cpu"] for r in ("eu", "us") for s in FRONT})
    calls = pd.DataFrame({"source": ["eu__network-00"], "target": ["eu__compute-01"]})
    fitted = GroupedDetector(quick(graph=calls), lambda name: name[:2]).fit(X)
    assert list(fitted.detectors_["us"].nodes_) == ["us__network-00", "us__compute-01"]
    assert fitted.detectors_["eu"].graph.equals(calls)


@pytest.mark.parametrize(
    ("groups", "message"),
    [(None, "groups must be"), ({"network-00": 1}, "no group for the services 'compute-01'")],
)
def test_bad_groups(small, groups, message):
    with pytest.raises(ValueError, match=message):
        GroupedDetector(quick(), groups).fit(small.train)


def test_a_failure_names_the_group_and_changes_nothing(grouped, small):
    fitted, broken = clone(grouped).fit(small.train), small.train.copy()
    broken[BACK] = np.nan
    with pytest.raises(ValueError, match=r"group 'back'.*0 sample"):
        fitted.fit(broken)
    assert_same_scores(fitted.score_samples(small.test), grouped.score_samples(small.test))


def test_skops_needs_only_the_public_classes(grouped, small):
    saved = skops.io.dumps(grouped)
    trusted = ["skstgcl.AdaptiveSTGraphDetector", "skstgcl.GroupedDetector"]
    loaded = skops.io.load(io.BytesIO(saved), trusted=trusted)
    assert_same_scores(loaded.score_samples(small.test), grouped.score_samples(small.test))

"""Every estimator keeps the guarantees in docs/input.md."""

import pickle

import numpy as np
import pytest
import torch
from helpers import assert_same_scores, flat, quick, scaled
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from skstgcl import AdaptiveSTGraphDetector, GroupedDetector
from skstgcl.baselines import ENCODERS, BaselineDetector

ORDER_CHECKS = ("check_methods_sample_order_invariance", "check_methods_subset_invariance")


def half_of(service):
    return int(str(service)[-1]) % 2


ESTIMATORS = {
    "detector": quick(),
    "grouped": GroupedDetector(quick(), half_of),
    **{e: BaselineDetector(e, max_epochs=1, device="cpu", random_state=0) for e in ENCODERS},
}


@pytest.fixture(scope="module", params=ESTIMATORS)
def fitted(request, small):
    return clone(ESTIMATORS[request.param]).fit(small.train)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["detector", "grouped", "gnn"])
def test_scikit_learn_checks(name):
    check_estimator(
        ESTIMATORS[name], expected_failed_checks=dict.fromkeys(ORDER_CHECKS, "rows are ordered")
    )


def test_finite_causal_scores(fitted, small):
    changed = small.test.copy()
    changed.iloc[60:], changed.iloc[70:75] = changed.iloc[60:] * 1e30, np.nan
    scores = fitted.score_samples(changed)
    assert scores.dtype == np.float64
    assert np.isfinite(scores).all()
    assert_same_scores(scores[:60], fitted.score_samples(small.test[:60]))


def test_a_saved_stream_equals_the_batch(fitted, small):
    stream, scores = fitted.stream(), []
    for rows in (small.test.iloc[0], small.test[1:3], small.test[3:40], small.test[40:]):
        scores.append(stream.update(rows))
        stream = pickle.loads(pickle.dumps(stream))
    assert_same_scores(np.concatenate(scores), fitted.score_samples(small.test))
    assert stream.offset == fitted.offset_


def test_scoring_changes_nothing_and_saving_loses_nothing(fitted, small):
    saved = pickle.dumps(fitted)
    scores = fitted.score_samples(small.test)
    assert pickle.dumps(fitted) == saved
    np.testing.assert_array_equal(pickle.loads(saved).score_samples(small.test), scores)


def test_form_order_units_and_global_generators_do_not_matter(fitted, small):
    before = torch.get_rng_state()
    train, test = (flat(X).iloc[:, ::-1] * 1e9 for X in (small.train, small.test))
    other = clone(fitted).fit(train)
    assert_same_scores(other.score_samples(test), fitted.score_samples(small.test))
    assert torch.equal(torch.get_rng_state(), before)


def test_an_outage_is_flagged_and_blamed(fitted, small):
    outage = scaled(small.train[-60:], "compute-01", slice(30, None), 5)
    assert (fitted.predict(outage)[31:] == -1).all()
    assert fitted.explain(outage, outage.index[30]).nodes.index[0] == "compute-01"
    assert fitted.incidents(outage).nodes.iloc[-1][0] == "compute-01"


def test_partial_fit_takes_in_a_service_and_a_metric(fitted, small):
    more = small.train.copy()
    more["new-7", "cpu"], more["compute-01", "queue"] = more.iloc[:, 0], more.iloc[:, 1]
    updated = pickle.loads(pickle.dumps(fitted)).partial_fit(more)
    assert list(updated.node_scores(more)) == [*fitted.nodes_, "new-7"]


def test_encoders_differ_and_share_the_detectors_defaults(small):
    scores = [clone(e).fit(small.train[:50]).score_samples(small.test) for e in ESTIMATORS.values()]
    assert len({tuple(s.round(3)) for s in scores}) == len(ESTIMATORS)
    shared = AdaptiveSTGraphDetector().get_params()
    assert BaselineDetector().get_params() == shared | {"encoder": "lstm"}
    assert [e for e in ENCODERS if hasattr(BaselineDetector(e), "adjacency")] == ["paper"]
    with pytest.raises(ValueError, match="encoder must be one of"):
        BaselineDetector("gru").fit(small.train)

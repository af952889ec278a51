import copy

import numpy as np
import pytest
from helpers import assert_same_scores, quick, scaled


@pytest.fixture
def continued(detector):
    return copy.deepcopy(detector)


def test_first_call_is_a_fit(small):
    assert_same_scores(
        quick().partial_fit(small.train).score_samples(small.test),
        quick().fit(small.train).score_samples(small.test),
    )


def test_continues_from_the_weights_for_fewer_epochs(continued, detector, calm):
    continued.set_params(learning_rate=1e-9).partial_fit(calm)
    assert len(continued.history_) == 1 < len(detector.history_)
    for name, weight in detector._model.predictor.weights.items():
        np.testing.assert_allclose(continued._model.predictor.weights[name], weight, atol=1e-6)


def test_takes_in_a_new_service_and_a_new_metric(continued, calm):
    rng, X = np.random.default_rng(0), calm.copy()
    X["newcomer", "cpu"] = rng.normal(50, 1, len(X))
    X["compute-01", "errors"] = rng.normal(5, 1, len(X))
    continued.partial_fit(X[:600])
    assert continued.nodes_[-1] == "newcomer"
    for series in X.columns[-2:]:
        broken = X[600:].copy()
        broken.loc[broken.index[60:], series] *= 30
        assert (continued.predict(broken)[62:] == -1).all()
        assert continued.explain(broken, broken.index[60]).metrics.index[0] == series


def test_short_data_moves_the_level_and_keeps_the_seasonality(continued, detector, calm):
    shifted = calm.copy()
    shifted["compute-03", "memory"] += 5e9
    assert (detector.predict(shifted[400:]) == -1).mean() > 0.9
    continued.partial_fit(shifted[:400])
    series = "compute-03", "memory"
    observed, expected = continued.observed_and_expected(shifted[400:])
    np.testing.assert_allclose(expected[series], observed[series], rtol=0.05)
    load = expected["network-00", "throughput"]
    assert load.iloc[-1] > 1.2 * load.iloc[0]
    assert (continued.predict(shifted[400:]) == -1).mean() < 0.05


@pytest.mark.filterwarnings("ignore:X lacks")
@pytest.mark.parametrize("is_long", [False, True])
def test_a_service_absent_from_the_new_data_is_still_watched(continued, data, calm, is_long):
    new_rows = data.train if is_long else calm[:400]
    continued.partial_fit(new_rows.drop(columns="storage-06", level=0))
    X = scaled(calm[400:], "storage-06", slice(100, 120), 3)
    assert (continued.predict(calm) == -1).mean() < 0.1
    assert (continued.predict(X)[102:120] == -1).all()


def test_refusals_change_nothing(continued, detector, calm):
    with pytest.raises(ValueError, match="at least 200"):
        continued.partial_fit(calm[:50])
    with pytest.raises(ValueError, match="n_heads has changed"):
        continued.set_params(n_heads=2).partial_fit(calm)
    np.testing.assert_array_equal(
        continued.decision_function(calm), detector.decision_function(calm)
    )


def test_a_running_stream_keeps_its_model(continued, detector, calm):
    stream = continued.stream()
    continued.partial_fit(scaled(calm, "compute-03", slice(None), 0.2))
    assert (continued.predict(calm) == -1).mean() > 0.9
    assert_same_scores(stream.update(calm), detector.score_samples(calm))

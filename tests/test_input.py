import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_same_scores, flat, quick

FORMS = {
    "service__metric": (flat, {}),
    "3-D array": (lambda X: X.to_numpy().reshape(len(X), 4, 6), {}),
    "2-D array": (lambda X: X.to_numpy(), {"n_nodes": 4}),
    "nested lists": (lambda X: X.to_numpy().tolist(), {"n_nodes": 4}),
    "unnamed frame": (lambda X: pd.DataFrame(X.to_numpy()), {"n_nodes": 4}),
    "polars": (lambda X: pl.from_pandas(flat(X).reset_index()), {}),
    "time column": (lambda X: X.reset_index(), {}),
    "nullable": (lambda X: X.astype("Float64"), {}),
    "object": (lambda X: X.astype(object), {}),
    "periods": (lambda X: X.to_period("min"), {}),
    "seconds": (lambda X: X.set_axis(X.index.as_unit("s")), {}),
}


@pytest.fixture(scope="module")
def fitted(small):
    return quick().fit(small.train)


@pytest.mark.parametrize("form", FORMS)
def test_all_forms_give_the_same_scores(small, form):
    convert, params = FORMS[form]
    fitted = quick(metric_kinds=None).fit(small.train)  # arrays have no names to read kinds from
    other = quick(metric_kinds=None, **params).fit(convert(small.train))
    assert len(other.nodes_) == 4
    assert_same_scores(other.score_samples(convert(small.test)), fitted.score_samples(small.test))


def test_named_forms_can_be_mixed(detector, data):
    scores = detector.score_samples(data.test)
    for form in ("service__metric", "polars", "time column"):
        np.testing.assert_array_equal(detector.score_samples(FORMS[form][0](data.test)), scores)


def test_plain_columns_are_nodes(small):
    cpu = small.train.xs("cpu", axis=1, level=1)
    assert list(quick().fit(cpu).node_scores(cpu).columns) == list(cpu.columns)
    assert quick().fit(cpu.iloc[:, :1]).adjacency(cpu.iloc[:, :1]).to_numpy().tolist() == [[1.0]]


def test_integers_with_missing_cells(small):
    counts = small.train.round().mask(np.random.default_rng(0).random(small.train.shape) < 0.1)
    integers = counts.astype("Int64")
    assert_same_scores(
        quick().fit(integers).score_samples(integers), quick().fit(counts).score_samples(counts)
    )


def test_infinite_is_missing_and_input_is_not_written(small, fitted):
    infinite, missing = small.test.copy(), small.test.copy()
    infinite.iloc[5:9, 2], missing.iloc[5:9, 2] = np.inf, np.nan
    np.testing.assert_array_equal(fitted.score_samples(infinite), fitted.score_samples(missing))
    assert np.isinf(infinite.iloc[5, 2])


def test_services_may_have_different_metrics(small):
    ragged = small.train.iloc[:, [0, 6, 7, 8, 12, 13]]
    fitted = quick().fit(ragged)
    assert set(fitted.explain(ragged).metrics.index) == set(ragged.columns)


def test_series_missing_in_training_is_reported_and_harmless(small):
    train = small.train.copy()
    train.iloc[:, 3] = np.nan
    with pytest.warns(UserWarning, match="no data to learn from"):
        fitted = quick().fit(train)
    with pytest.warns(UserWarning, match="not scored.*bandwidth"):
        scores = fitted.score_samples(small.test)
    test = small.test.copy()
    test.iloc[:, 3] = np.nan
    np.testing.assert_array_equal(fitted.score_samples(test), scores)


def test_one_wild_training_value_does_not_blind_a_series(data, calm):
    train, test = data.train.copy(), calm.copy()
    train.iloc[100, 4] = 1e30
    test.iloc[300:320, 4] *= 20
    assert (
        quick().fit(train).explain(test, *test.index[[300, 319]]).metrics.index[0]
        == test.columns[4]
    )


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "dateutil/Asia/Kolkata", "+05:30"])
def test_the_same_instants_score_alike_in_any_zone(data, zone):
    fitted = quick().fit(data.train.tz_localize(zone))
    test = data.test.tz_localize("Asia/Kolkata")
    np.testing.assert_array_equal(
        fitted.score_samples(test.tz_convert("America/Lima")), fitted.score_samples(test)
    )
    with pytest.raises(ValueError, match=r"time zone.*tz_localize"):
        fitted.score_samples(data.test)


def test_seasonality_needs_timestamps(detector, data):
    with pytest.raises(ValueError, match=r"seasonality.*no timestamps"):
        detector.score_samples(data.test.reset_index(drop=True))


def test_jitter_is_not_a_gap(detector, data):
    jitter = pd.to_timedelta(np.random.default_rng(0).uniform(-10, 10, len(data.test)), "s")
    scores = detector.score_samples(data.test.set_axis(data.test.index + jitter))
    np.testing.assert_allclose(scores, detector.score_samples(data.test), atol=0.05)


def test_nothing_bridges_a_long_gap(small, fitted):
    before, after = small.test[:20] * 5, small.test[50:75]
    scores = fitted.score_samples(pd.concat([before, after]))
    assert_same_scores(scores[20:25], fitted.score_samples(after)[:5])
    bridged = pd.concat([before, after]).set_axis(small.test.index[:45])
    assert not np.allclose(fitted.score_samples(bridged)[20:25], scores[20:25], atol=0.1)


def test_another_step_is_reported(detector, data):
    with pytest.warns(UserWarning, match="every 300 s"):
        detector.score_samples(data.test.iloc[::5])


def test_a_lag_in_the_name_alone_drops_nothing():
    rng = np.random.default_rng(0)
    queues = pd.DataFrame(
        rng.random((50, 2)), columns=["kafka__consumer_lag_1", "kafka__consumer_lag_2"]
    )
    assert len(quick().fit(queues).explain(queues).metrics) == 2


BAD_INPUT = {
    "not sorted.*sort_index": lambda X: X.iloc[::-1],
    "duplicate timestamps.*groupby": lambda X: X.iloc[[0, 1, 1, 2, 3]],
    "NaT": lambda X: X.set_axis(X.index.where(X.index != X.index[3])),
    "not numeric: 'host'.*to_numeric": lambda X: flat(X).assign(host="a"),
    "duplicate columns": lambda X: X.iloc[:, [0, 0, 1]],
    "at least one row": lambda X: X[:0],
    "Reshape": lambda X: X.to_numpy()[:, 0],
    r"\(time, node, metric\)": lambda X: np.ones((9, 2, 2, 2)),
    "MultiIndex on its rows": lambda X: X.stack(0, future_stack=True),
    "3 column levels": lambda X: pd.concat({"eu": X}, axis=1),
}


@pytest.mark.parametrize("message", BAD_INPUT)
def test_bad_input_names_the_cause(small, fitted, message):
    for call in (quick().fit, fitted.score_samples):
        with pytest.raises(ValueError, match=message):
            call(BAD_INPUT[message](small.test))


@pytest.mark.parametrize(
    ("X", "params", "message"),
    [
        (np.ones((3, 2)), {}, "at least 4"),
        (np.full((30, 2), np.nan), {}, "0 sample.*with data"),
        (np.ones((30, 7)), {"n_nodes": 2}, "does not divide"),
        (np.ones((30, 3, 2)), {"n_nodes": 2}, "3 nodes on its second axis"),
        (np.ones((5, 20_001)), {}, "limits are 20,000 nodes"),
        (np.ones((30, 2)), {"graph": pd.DataFrame({"source": ["a"], "target": ["b"]})}, "none of"),
    ],
)
def test_unfit_training_data(X, params, message):
    with pytest.raises(ValueError, match=message):
        quick(**params).fit(X)


def test_other_data_is_refused(small, fitted):
    with pytest.raises(ValueError, match="None of X's columns"):
        fitted.score_samples(flat(small.test).add_prefix("other"))
    with pytest.raises(ValueError, match="6 nodes on its second axis"):
        fitted.score_samples(small.test.to_numpy().reshape(-1, 6, 4))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("window_length", 0),
        ("window_length", 2.5),
        ("window_length", 10**6),
        ("n_heads", 0),
        ("hidden_channels", 0),
        ("metric_kinds", {"cpu": "heat"}),
        ("scale_to_zero", "web"),
        ("false_alarm_rate", "often"),
        ("contamination", 0.6),
        ("contamination", "some"),
        ("false_alarm_rate", 0),
        ("drift_horizon", "soon"),
        ("graph", [("a", "b")]),
        ("n_nodes", 3),
        ("device", "gpu"),
        ("device", "cuda:99"),
        ("max_epochs", -1),
        ("learning_rate", np.nan),
        ("random_state", "x"),
        ("callbacks", 1),
    ],
)
def test_bad_parameter_is_named(small, name, value):
    with pytest.raises(ValueError, match=name):
        quick(**{name: value}).fit(small.train)

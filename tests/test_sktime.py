import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_scores, flat, quick
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sktime.transformations.exponent import ExponentTransformer
from sktime.transformations.lag import Lag
from sktime.transformations.segment import SlidingWindowSegmenter
from sktime.transformations.summarize import WindowSummarizer
from sktime.utils.estimator_checks import check_estimator

from skstgcl.sktime import SktimeDetector, SktimeTransformer


def summarizer(columns=None, **features):
    return WindowSummarizer(features, target_cols=columns, n_jobs=1)


@pytest.fixture(scope="module")
def plain(small):
    return quick().fit(small.train)


@pytest.mark.parametrize("make", [lambda _: Lag([0, 1, 2]), lambda c: summarizer(c, lag=[0, 1, 3])])
def test_lagged_copies_are_not_windowed_twice(small, plain, make):
    step = SktimeTransformer(make(list(flat(small.train).columns)))
    pipeline = make_pipeline(step, quick()).set_output(transform="pandas").fit(small.train)
    assert list(pipeline[-1].nodes_) == list(plain.nodes_)
    assert_same_scores(pipeline.score_samples(small.test), plain.score_samples(small.test))
    assert list(step.get_feature_names_out()) == list(step.transform(small.test).columns)


def test_lags_as_a_column_level(small, plain):
    lagged = Lag([0, 1], flatten_transform_index=False).fit_transform(flat(small.train))
    assert list(quick().fit(lagged).nodes_) == list(plain.nodes_)


def test_lagged_arrays_regain_their_nodes(small, plain):
    pipeline = make_pipeline(SktimeTransformer(Lag([0, 1])), quick(n_nodes=4))
    pipeline.fit(small.train.to_numpy())
    assert_same_scores(
        pipeline.score_samples(small.test.to_numpy()), plain.score_samples(small.test)
    )


def test_summaries_are_metrics_of_their_node(small):
    cpu = small.train.xs("cpu", axis=1, level=1)
    step = SktimeTransformer(summarizer(list(cpu), lag=[0, 1], mean=[[0, 3]], std=[[1, 4]]))
    pipeline = make_pipeline(step, quick()).fit(cpu)
    assert list(pipeline[-1].nodes_) == list(cpu.columns)
    metrics = pipeline[-1].explain(step.transform(cpu)).metrics.index.unique(1)
    assert set(metrics) == {"value", "mean_0_3", "std_1_4"}


@pytest.mark.parametrize(
    "transformer",
    [Lag([0, 2]), summarizer(lag=[0, 2], mean=[[1, 3]]), ExponentTransformer(1) * Lag([0, 2])],
)
def test_training_values_never_leak(transformer):
    test = np.ones((10, 2))
    test[4] = np.nan
    output = SktimeTransformer(transformer).fit(np.full((20, 2), 99.0)).transform(test)
    assert len(output) == 10
    assert output.max(axis=None) == 1
    assert output.iloc[4].isna().any()


def test_lags_can_be_searched(small):
    pipeline = Pipeline([("lag", SktimeTransformer(Lag())), ("detector", quick())])
    grid = {"lag__transformer__lags": [[0], [0, 1, 2]]}
    search = GridSearchCV(pipeline, grid, cv=TimeSeriesSplit(2), error_score="raise")
    assert search.fit(small.train).best_score_ > 0


def test_what_looks_ahead_or_late_is_not_silent(small):
    def fit(transformer):
        make_pipeline(SktimeTransformer(transformer), quick()).fit(small.train)

    with pytest.raises(ValueError, match="look ahead"):
        fit(Lag([-1, 0]))
    with pytest.raises(ValueError, match="bfill"):
        fit(WindowSummarizer(truncate="bfill"))
    with pytest.raises(ValueError, match="Use Lag"):
        fit(SlidingWindowSegmenter())
    with pytest.raises(ValueError, match="Use Lag"):
        (SlidingWindowSegmenter() * SktimeDetector(quick())).fit(flat(small.train).iloc[:, :2])
    with pytest.warns(UserWarning, match="Include lag 0"):
        fit(Lag([1, 2]))


@pytest.mark.parametrize("make", [lambda _: Lag([0, 1]), lambda c: summarizer(c, lag=[0, 1])])
def test_in_sktimes_own_pipeline(small, plain, make):
    train, test = flat(small.train), flat(small.test)
    pipeline = (make(list(train.columns)) * SktimeDetector(quick())).fit(train)
    expected = np.flatnonzero(plain.predict(test) == -1)
    assert len(expected)
    np.testing.assert_array_equal(pipeline.predict(test).ilocs, expected)


def test_points_segments_and_scores(small, plain):
    adapter, X = SktimeDetector(quick()).fit(small.train), small.test
    scores, points = adapter.transform_scores(X).scores, adapter.predict_points(X).ilocs
    np.testing.assert_array_equal(scores, -plain.score_samples(X))
    np.testing.assert_array_equal(adapter.predict_scores(X).scores, scores.iloc[points])
    segments, incidents = pd.IntervalIndex(adapter.predict_segments(X).ilocs), plain.incidents(X)
    assert len(segments)
    assert list(X.index[segments.left]) == list(incidents.start)
    assert list(X.index[segments.right - 1]) == list(incidents.end)


@pytest.mark.filterwarnings("ignore")
def test_sktime_checks():
    results = check_estimator(SktimeDetector, verbose=False)
    assert len(results) > 50
    assert {name: result for name, result in results.items() if result != "PASSED"} == {}

"""Evidence, silence and the threshold."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import quick
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skstgcl import _constants as constants
from skstgcl._baseline.statistics import moving_mean
from skstgcl._scoring import evidence
from skstgcl._scoring.threshold import SHARES, Tail
from skstgcl._validation.clock import Clock
from skstgcl.datasets import make_cloud_metrics


@given(n_rows=st.integers(1, 200), span=st.integers(1, 300))
def test_moving_mean(n_rows, span):
    values = np.random.default_rng(0).normal(size=(n_rows + 1, 2))
    expected = pd.DataFrame(values).ewm(span=span, adjust=False).mean()[1:]
    np.testing.assert_allclose(moving_mean(values[1:], values[0], span), expected)


def test_surprise_is_students_log_density():
    sizes, t = np.linspace(0, 50, 11), stats.t(constants.DEGREES)
    expected = (t.logpdf(0) - t.logpdf(sizes)) * 2 / (constants.DEGREES + 1)
    np.testing.assert_allclose(evidence.surprise(sizes), expected)


def test_the_tail_reaches_past_the_sample():
    alone = np.random.default_rng(0).exponential(size=50_000)
    tail = Tail.learn(0 * alone, alone, 0, 35, Clock(60, None))
    np.testing.assert_allclose(tail.quantiles, stats.expon.isf(SHARES), rtol=0.05)


@pytest.fixture(scope="module")
def system():
    """Three days to fit and one to score. The function is called in a tenth of the minutes."""
    rng, index = np.random.default_rng(0), pd.date_range("2026-01-05", periods=5760, freq="min")
    columns = ["api__latency", "db__latency", "function__latency"]
    X = pd.DataFrame(rng.normal(100, 3, (5760, 3)), index, columns)
    X["function__latency"] = X["function__latency"].where(rng.random(5760) < 0.1)
    X["api__requests_total"] = rng.poisson(6000, 5760).cumsum().astype(float)
    return quick().fit(X[:4320]), X[4320:]


def test_usual_gaps_and_one_missed_scrape_do_not_page(system):
    detector, X = system[0], system[1].copy()
    X.iloc[500] = np.nan
    assert detector.incidents(X).empty


def test_a_rare_function_that_stops_for_hours_pages(system):
    detector, X = system[0], system[1].copy()
    X.iloc[300:900, 2] = np.nan
    assert detector.incidents(X).nodes.tolist() == [["function"]]


def test_a_counter_is_judged_by_its_rise_and_may_reset(system):
    detector, X = system[0], system[1].copy()
    X.iloc[300:, 3] -= X.iloc[299, 3]
    assert detector.incidents(X).empty
    X.iloc[800:830, 3] = X.iloc[799, 3]
    X.iloc[830:, 3] -= X.iloc[830, 3] - X.iloc[829, 3] - 6000
    (page,) = detector.incidents(X).itertuples()
    assert (page.start, page.end) == (X.index[800], X.index[829])
    assert page.changes[0] == {
        "direction": "down",
        "observed": 0,
        "expected": pytest.approx(6000, rel=0.02),
    }


def test_the_manual_lists_every_constant_with_its_value():
    page = (Path(__file__).parents[1] / "docs" / "constants.md").read_text()
    listed = {name: float(value) for name, value in re.findall(r"\| `(\w+)` \| ([\d.]+) \|", page)}
    assert listed == {name: value for name, value in vars(constants).items() if name.isupper()}


def test_mild_incidents_in_the_history_do_not_raise_the_threshold():
    recalls = []
    for ratio in (0, 0.15):
        data = make_cloud_metrics(6, n_train=2880, train_anomaly_ratio=ratio, random_state=40)
        recalls.append(
            np.mean(quick().fit(data.train).predict(data.test)[data.test_labels == 1] < 0)
        )
    assert recalls[1] > 0.8 * recalls[0] > 0.3


def test_silence_pages_however_wild_the_history():
    index = pd.date_range("2026-01-05", periods=400, freq="min")
    X = pd.DataFrame(np.random.default_rng(0).normal(100, 1, (400, 3)), index, ["a", "b", "c"])
    X.iloc[np.r_[50:53, 120:123, 200:202]] *= 9
    X.iloc[350:380] = np.nan
    detector = quick().fit(X[:300])
    assert detector._model.tail.weight < 0.5
    assert len(detector.incidents(X[300:])) == 1

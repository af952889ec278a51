"""What counts as normal as time passes."""

import numpy as np
import pandas as pd
import pytest
from helpers import quick
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from skstgcl._baseline import statistics
from skstgcl._baseline.level import Level
from skstgcl._blocks import BLOCK
from skstgcl._validation.kinds import LATENCY, RESOURCE, UNKNOWN


def flagged(detector, X):
    return detector.predict(X) == -1


@pytest.fixture(scope="module")
def noise():
    rows = 100 + np.random.default_rng(0).normal(size=(5000, 6))
    return rows[:2000], rows[2000:]


@pytest.fixture(scope="module")
def steady(noise):
    return quick(max_epochs=3, drift_horizon=600).fit(noise[0])


def test_slow_drift_raises_few_alarms(steady, noise):
    drifting = noise[1] + np.linspace(0, 40, 3000)[:, None]
    assert flagged(steady, drifting).mean() < 0.03
    assert flagged(steady, drifting[-100:]).mean() > 0.9


def test_lasting_shift_alarms_for_the_horizon_and_a_later_fault_still_does(steady, noise):
    X = noise[1].copy()
    X[300:, :3] += 150
    X[2500:2520, 4] += 30
    alarms = flagged(steady, X)
    assert alarms[301:840].all()
    assert alarms[900:2500].mean() < 0.05
    assert alarms[2502:2520].all()


def test_recovery_from_an_absorbed_shift_is_brief(steady, noise):
    X = noise[1].copy()
    X[100:1500, :3] += 200
    assert flagged(steady, X)[1600:].mean() < 0.03


def test_alarms_end_soon_after_a_huge_short_fault(steady, noise):
    X = noise[1][:300].copy()
    X[100:103] += 1e6
    alarms = flagged(steady, X)
    assert alarms[100:103].all()
    assert not alarms[106:].any()


def test_a_constant_series_alarms_for_as_long_as_it_is_off(noise):
    train, X = (np.c_[part[:500], np.zeros(500), np.full(500, 4.0)] for part in noise)
    X[100:140, 6], X[200:400, 7] = 1, 1
    alarms = flagged(quick(max_epochs=3).fit(train), X)
    assert alarms[102:140].all()
    assert alarms[202:400].all()
    assert not alarms[np.r_[145:200, 405:500]].any()


def test_weekend_load_is_normal_only_at_the_weekend():
    index = pd.date_range("2026-01-05", periods=5 * 7 * 96, freq="15min")
    load = np.where(index.day_of_week < 5, 10 - 8 * np.cos(2 * np.pi * index.hour / 24), 2)
    X = pd.DataFrame(
        load[:, None] + np.random.default_rng(0).normal(0, 0.5, (len(index), 4)), index
    )
    detector, week = quick().fit(X[: 4 * 7 * 96]), X[4 * 7 * 96 :]
    assert flagged(detector, week).mean() < 0.03
    on_wednesday = week[week.index.day_of_week == 5].shift(-3, freq="D")
    assert flagged(detector, on_wednesday.between_time("10:00", "14:00"))[2:].all()


@given(seed=st.integers(0, 99), level=st.sampled_from([0, 0.3, 0.9, 1]))
def test_quantiles_skip_missing_values(seed, level):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((40, 3)) < 0.3, np.nan, rng.normal(size=(40, 3)))
    expected = np.nanquantile(values, level, axis=0, method="nearest")
    np.testing.assert_array_equal(statistics.quantiles(values, level)[0], expected)


@given(mask=st.lists(st.booleans(), min_size=1, max_size=30), carried=st.integers(0, 5))
def test_run_lengths(mask, carried):
    expected = [carried]
    for is_set in mask:
        expected.append(expected[-1] + 1 if is_set else 0)
    assert statistics.run_lengths(np.array(mask), carried).tolist() == expected[1:]


@given(seed=st.integers(0, 99), n_rows=st.integers(1, 60))
def test_lasting_stretches(seed, n_rows):
    is_off = np.random.default_rng(seed).random((n_rows, 5)) < 0.4
    expected = maximum_filter1d(uniform_filter1d(1.0 * is_off, 9, axis=0) > 0.5, 9, axis=0)
    np.testing.assert_array_equal(statistics.lasting(is_off, 9), expected)


@given(seed=st.integers(0, 99))
def test_the_level_is_the_same_for_many_blocks_as_for_each_alone(seed):
    """With spikes, holes, a step that becomes normal and goes back, and a leak."""
    rng, kinds = np.random.default_rng(seed), np.array([[LATENCY, UNKNOWN, RESOURCE]])
    level = Level.learn(np.full((1, 3), 0.03), np.full((1, 3), 0.2), kinds, rows=30, horizon=60)
    rows = rng.normal(0, 0.03, (800, 1, 3)) + 2 * (rng.random((800, 1, 3)) < 0.003)
    rows[rng.integers(100, 200) : 320, 0, 1] += 1
    rows[:, 0, 2] += (np.arange(800) - rng.integers(400, 600)).clip(0, 100) * 0.004
    rows[rng.random(rows.shape) < 0.05] = rows[40:60, 0, 0] = np.nan
    rows, state, expected = rows.astype(np.float32), {}, []
    for block in np.split(rows, len(rows) // BLOCK):
        levels, anchors, state = level.apply(block, state)
        expected.append((levels[0], anchors[0]))
    levels, anchors, last = level.apply(rows, {})
    np.testing.assert_array_equal(np.stack([levels, anchors], axis=1), expected)
    np.testing.assert_equal(last, state)
    assert anchors[:, 0, 1].max() > 0.8 > 0.2 > anchors[-1, 0, 1]


def test_noise_does_not_put_off_a_new_normal():
    rng, shape = np.random.default_rng(0), (1, 200)
    kinds, scale = np.full(shape, LATENCY), np.full(shape, 0.13)
    level = Level.learn(scale, np.full(shape, 0.2), kinds, rows=60, horizon=2880)
    levels, _, _ = level.apply(rng.normal(1, 0.13, (3200, *shape)).astype(np.float32), {})
    assert (levels[2800 // BLOCK] == 0).all()
    assert (levels[-1] > 0.7).all()

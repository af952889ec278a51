"""The path that a GPU takes, tested without one.

On "cpu:0" the stages take tensors, as on any device but "cpu", and have values to compare. On
"meta" they have none, so whatever would make a GPU wait for one raises.
"""

import pickle
from contextlib import contextmanager, nullcontext
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import assert_same_scores, quick
from hypothesis import given
from hypothesis import strategies as st
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from skstgcl import _arrays, _saving, _settings, detector, streaming
from skstgcl._scoring import chain
from skstgcl._scoring.devices import device_for_history
from skstgcl._scoring.run import Run
from skstgcl._training import fitting
from skstgcl._training.batches import Batches
from skstgcl._validation.table import read_table
from skstgcl.baselines import ENCODERS, BaselineDetector
from skstgcl.datasets import make_cloud_metrics

TENSORS = "cpu:0"


class NoMixing(TorchFunctionMode):
    """Refuses what works with the CPU's tensors but not with a GPU's, and notes what is sent."""

    def __init__(self):
        super().__init__()
        self.cells_read = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, leaves = function.__name__, tree_leaves((args, kwargs))
        assert name != "__array__", "NumPy was handed a tensor"
        if name not in ("as_tensor", "tensor"):
            assert not any(isinstance(leaf, np.ndarray) for leaf in leaves), f"array in {name}"
        if name == "cpu":
            self.cells_read += args[0].numel()
        result = function(*args, **kwargs or {})
        if name == "cpu":
            result = result.view(result.shape)
            result.is_fetched = True
        assert name != "numpy" or hasattr(args[0], "is_fetched"), "numpy() without cpu()"
        return result


@contextmanager
def on_a_device():
    """A tensor made with no device lands on "meta", and fails where it meets the others."""
    with pytest.MonkeyPatch.context() as patch, torch.device("meta"), NoMixing() as mode:
        for module in (_settings, detector, streaming):
            patch.setattr(module, "choose_device", lambda *_, **__: TENSORS)
        yield mode


@pytest.fixture(scope="module")
def system():
    """Two weeks with all that takes its own branch: counters, errors, gaps, jobs and a leak."""
    data = make_cloud_metrics(5, n_train=1500, n_test=603, anomaly_ratio=0.1, random_state=3)
    X, rng = pd.concat([data.train, data.test]), np.random.default_rng(0)
    X.index = pd.date_range("2026-01-05", periods=len(X), freq="15min")
    first, second, third = X.columns.unique(0)[:3]
    X[first, "bytes_total"] = rng.poisson(900, len(X)).cumsum().astype(float)
    X[first, "balance"] = rng.normal(size=len(X)) + 9 * (X.index.hour == 3)
    X[second, "errors"] = np.where(np.arange(len(X)) // 20 == 80, rng.random(len(X)) + 1, 0)
    X[third, "errors"] = np.where(rng.random(len(X)) < 0.02, 1, np.nan)
    X[third, "memory"] = 500 + rng.normal(size=len(X)) + (np.arange(len(X)) - 1700).clip(0)
    X = X.mask(rng.random(X.shape) < 0.01)
    X.iloc[700:730, 0] *= 30
    X.iloc[[900, 1800], 1] = np.inf
    X.iloc[1900:1930, X.columns.get_locs([second])] = np.nan
    X = X.drop(X.index[np.r_[400:420, 1650:1660]])
    calls = pd.DataFrame({"source": [first], "target": [third]})
    return X[:1480], X[1480:], calls


@pytest.fixture(scope="module")
def fitted(system):
    return quick(graph=system[2], max_epochs=3, drift_horizon=60).fit(system[0])


def assert_same_model(ours, theirs):
    """Array by array, with the same types, so that the saved file is the same too."""
    ours, theirs = (tree_leaves(_saving.to_plain(d._model)) for d in (ours, theirs))
    for found, expected in zip(ours, theirs, strict=True):
        assert type(found) is type(expected)
        if isinstance(expected, np.ndarray | float):
            np.testing.assert_allclose(found, expected, rtol=2e-3, atol=2e-4, strict=True)


@pytest.mark.parametrize("max_epochs", [0, 3])
def test_a_fit_on_tensors_learns_the_same_model(system, max_epochs):
    # The neighbours of a series that never moves are a tie, which then steers the training.
    X = system[0].loc[:, system[0].std() > 0] if max_epochs else system[0]
    on_host, placed = (quick(graph=system[2], max_epochs=max_epochs) for _ in range(2))
    with on_a_device():
        placed.fit(X)
    seasonality = on_host.fit(X)._model.baseline.seasonality
    assert all(map(len, (seasonality.daily, seasonality.weekly, seasonality.peaks)))
    for weights in (d._model.predictor.weights for d in (placed, on_host)):
        weights["graph.sources"] *= weights["graph.correlation"][..., 0, 0] != 0
    assert_same_model(placed, on_host)


def test_partial_fit_on_tensors(system, fitted):
    X = system[1][:220].copy()
    X["new", "latency"] = np.random.default_rng(0).normal(9, 1, 220)
    on_host, placed = (pickle.loads(pickle.dumps(fitted)) for _ in range(2))
    with on_a_device():
        placed.partial_fit(X, exclude=X.index < X.index[9])
    assert_same_model(placed, on_host.partial_fit(X, exclude=X.index < X.index[9]))


def test_a_history_too_large_for_the_device_stays_on_the_host(system, fitted, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**30, 2**34))
    assert [device_for_history("cuda:1", n) for n in (10**7, 10**8)] == ["cuda:1", "cpu"]
    monkeypatch.setattr(fitting, "device_for_history", lambda *_: "cpu")
    with on_a_device():
        placed = quick(**fitted.get_params()).fit(system[0])
    assert_same_model(placed, fitted)


def test_a_fit_reads_back_far_less_than_the_history():
    X = make_cloud_metrics(20, n_train=8000, random_state=0).train
    with on_a_device() as mode:
        quick(max_epochs=0).fit(X)
    assert 0 < mode.cells_read < X.size / 5


def test_each_call_gives_the_same_on_tensors(system, fitted):
    X = system[1].copy()
    X[X.columns[0][0], "errors_5xx"] = np.where(np.arange(len(X)) // 20 == 15, X.iloc[:, 0], 0)

    def results():
        return [
            fitted.score_samples(X),
            fitted.score(X),
            fitted.node_scores(X),
            fitted.adjacency(X),
            np.log1p(fitted.observed_and_expected(X)[1].abs()),
            fitted.explain(X, X.index[100], X.index[130]).metrics.sort_index(),
        ], fitted.incidents(X)

    expected, incidents = results()
    with on_a_device():
        found, placed_incidents = results()
    for ours, theirs in zip(found, expected, strict=True):
        assert_same_scores(ours, theirs)
    assert len(incidents) > 4
    told = ["start", "end", "severity", "nodes", "metrics", "ending", "urgency"]
    pd.testing.assert_frame_equal(placed_incidents[told], incidents[told], rtol=1e-4)


def test_only_the_scores_leave_the_device(system, fitted):
    with on_a_device() as mode:
        fitted.score_samples(system[1])
    assert mode.cells_read == len(system[1])


def test_a_stream_moves_between_the_host_and_a_device(system, fitted):
    X, stream, twin = system[1], fitted.stream(), fitted.stream()
    cuts, scores, expected = [0, 1, 7, 8, 9, 118, 119, 250, 253, len(X)], [], []
    for number, (start, stop) in enumerate(pairwise(cuts)):
        with on_a_device() if number % 3 else nullcontext():
            scores.append(stream.update(X[start:stop]))
            if stop == 118:
                stream.accept(stream.incident)
            saved = pickle.dumps(stream)
        assert b"torch" not in saved
        stream = pickle.loads(saved) if number % 3 != 1 else stream
        expected.append(twin.update(X[start:stop]))
        if stop == 118:
            twin.accept(twin.incident)
    assert_same_scores(np.concatenate(scores), np.concatenate(expected))


@pytest.mark.parametrize("encoder", ENCODERS)
def test_baselines_on_tensors(small, encoder):
    baseline = BaselineDetector(encoder, max_epochs=1, random_state=0, device="cpu")
    expected = baseline.fit(small.train).score_samples(small.test[:99])
    with on_a_device():
        found = baseline.fit(small.train).score_samples(small.test[:99])
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_scoring_stays_on_the_device_and_never_waits_for_it(system, fitted):
    model, run = fitted._model, Run()
    for X in (system[1][:13], system[1][13:14], system[1][14:21]):
        table = read_table(X)
        for chunk in run.advance(model, table, model.schema.match(table), "meta"):
            outputs = chunk.outputs._replace(rows=chunk.outputs.rows.raw)
            assert all(tensor.is_meta for tensor in tree_leaves(outputs))
    assert set(run.state) > {"baseline", "network", "sizing"}
    assert all(tensor.is_meta for tensor in tree_leaves(run.state))
    assert all(t.is_meta for t in tree_leaves(chain.after_gap(run.state, 5, model.horizon)))


def test_batches_are_drawn_on_the_device_without_waiting_for_it():
    deviation, scale = torch.empty(300, 2, 3, device="meta"), np.ones((2, 3), np.float32)
    batches = Batches(
        deviation, deviation[:, 0], scale, np.arange(300) // 50, True, 16, np.random.default_rng(0)
    )
    assert all(tensor.is_meta for tensor in batches.draw())


@given(seed=st.integers(0, 99), place=st.sampled_from([_arrays.HOST, TENSORS]))
def test_what_the_array_standard_lacks(seed, place):
    rng = np.random.default_rng(seed)
    frame, groups = pd.DataFrame(rng.normal(size=(9, 4))), rng.integers(5, size=9)
    values, by_group = _arrays.to_device(frame.to_numpy(), place), frame.groupby(groups)
    doubled = _arrays.SparseMap(groups, np.arange(9), np.full(9, 2.0), (5, 9)) @ values
    for found, expected in [
        (_arrays.running_max(values), frame.cummax()),
        (
            _arrays.largest_columns(values, 2),
            [row.nlargest(2).index for _, row in frame.iterrows()],
        ),
        (_arrays.max_by(groups, 5, values), by_group.max().reindex(range(5), fill_value=-np.inf)),
        (doubled, 2 * by_group.sum().reindex(range(5), fill_value=0)),
    ]:
        np.testing.assert_allclose(_arrays.to_host(found), expected)

import io
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
import torch
from helpers import assert_same_scores, flat, quick
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sktime.transformations.lag import Lag

from skstgcl import AdaptiveSTGraphDetector
from skstgcl._saving import FORMAT
from skstgcl.model_selection import make_anomaly_scorer
from skstgcl.sktime import SktimeTransformer

SAVED = Path(__file__).parent / "saved"
SCORE_ALL = """
import joblib, numpy, pathlib, sys
folder = pathlib.Path(sys.argv[1])
for path in folder.glob("*.joblib"):
    model = joblib.load(path, mmap_mode="r" if "mmap" in path.name else None)
    numpy.save(path.with_suffix(".npy"), model.decision_function(joblib.load(folder / "X")))
"""


@pytest.fixture(scope="module")
def full(data):
    """With every pandas object that a parameter may be, and a time zone."""
    detector = quick(graph=data.graph, drift_horizon=pd.Timedelta("12h"))
    return detector.fit(data.train.tz_localize("Europe/Paris"))


def test_identical_scores_in_a_new_process(detector, data, tmp_path):
    train, test = flat(data.train[:200]), flat(data.test)
    search = GridSearchCV(
        quick(), {"n_heads": [1, 2]}, cv=TimeSeriesSplit(2), scoring=make_anomaly_scorer("f1")
    )
    models = {
        "detector": detector,
        "scaled": make_pipeline(StandardScaler(), quick(n_nodes=8)).fit(train),
        "lagged": make_pipeline(SktimeTransformer(Lag([0, 1])), quick()).fit(train),
        "search": search.fit(train, np.arange(200) % 50 == 0),
    }
    ways = {"plain": 0, "mmap": 0, "compressed": 3}
    joblib.dump(test, tmp_path / "X")
    for name, model in models.items():
        for way, level in ways.items():
            joblib.dump(model, tmp_path / f"{name}-{way}.joblib", compress=level)
    code = f"import torch; torch.set_num_threads({torch.get_num_threads()})" + SCORE_ALL
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
    for name, model in models.items():
        for way in ways:
            loaded = np.load(tmp_path / f"{name}-{way}.npy")
            np.testing.assert_array_equal(loaded, model.decision_function(test))


def test_state_names_only_the_public_class_and_numpy(full, data):
    def modules_named(saved):
        named = set()

        class Recorder(pickle.Unpickler):
            def find_class(self, module, name):
                named.add(module)
                return super().find_class(module, name)

        Recorder(io.BytesIO(pickle.dumps(saved))).load()
        return {module for module in named if not module.startswith("numpy")}

    stream = full.stream()
    stream.update(data.test[:200].tz_localize("UTC"))
    assert modules_named(full) == {"skstgcl"}
    assert modules_named(stream) == {"skstgcl.streaming"}


def test_loaded_detector_is_whole(full, data):
    loaded, X = pickle.loads(pickle.dumps(full)), data.test.tz_localize("UTC")
    pd.testing.assert_frame_equal(loaded.graph, full.graph)
    pd.testing.assert_frame_equal(loaded.incidents(X), full.incidents(X))
    assert loaded.drift_horizon == full.drift_horizon
    assert loaded.history_ == full.history_
    assert clone(pickle.loads(pickle.dumps(quick(n_heads=3)))).n_heads == 3


def test_size_does_not_grow_with_the_training_set():
    X = np.random.default_rng(0).normal(size=(8000, 5))
    short, long = (len(pickle.dumps(quick().fit(X[:n]))) for n in (200, 8000))
    assert long < 1.02 * short


def test_gpu_model_scores_where_there_is_none(detector, data):
    state = detector.__getstate__()
    state["attributes"]["device"] = "cuda:99"
    loaded = AdaptiveSTGraphDetector.__new__(AdaptiveSTGraphDetector)
    loaded.__setstate__(state)
    with pytest.warns(UserWarning, match="scoring on the CPU"):
        scores = loaded.score_samples(data.test)
    np.testing.assert_array_equal(scores, detector.score_samples(data.test))


def test_newer_format_is_refused(detector, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr("skstgcl._saving.FORMAT", 99)
        saved = [pickle.dumps(detector), pickle.dumps(detector.stream())]
    for pickled in saved:
        with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
            pickle.loads(pickled)


def test_skops(full, data):
    saved, X = skops.io.dumps(full), data.test.tz_localize("UTC")
    trusted = ["skstgcl.AdaptiveSTGraphDetector"]
    assert skops.io.get_untrusted_types(data=saved) == trusted
    loaded = skops.io.loads(saved, trusted=trusted)
    np.testing.assert_array_equal(loaded.decision_function(X), full.decision_function(X))


def test_committed_models_and_streams_give_their_recorded_scores():
    """Until a format is released, tests/saved/make.py may write its files again."""
    saved = joblib.load(SAVED / f"format-{FORMAT}.joblib")
    table = pd.read_csv(SAVED / f"format-{FORMAT}.csv", index_col="time", parse_dates=True)
    X = table.drop(columns=list(saved))
    assert (table["detector"] < 0).any()
    for name in ("detector stream", "grouped stream"):
        assert saved[name].incident.metrics[0] == ("compute-01", "latency")
        assert saved[name].incident.urgency == "page"
    for name, it in saved.items():
        decision = it.update(X) - it.offset if "stream" in name else it.decision_function(X)
        assert_same_scores(decision, table[name], err_msg=name)

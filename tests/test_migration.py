"""Models and streams that earlier releases saved, and the rows that they flagged then."""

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
from helpers import assert_same_scores
from sklearn.base import clone

from skstgcl import AdaptiveSTGraphDetector, _saving
from skstgcl._base import PanelDetector
from skstgcl._validation.kinds import infer_kind
from skstgcl.baselines import ENCODERS
from skstgcl.io import read_metrics

pytestmark = pytest.mark.filterwarnings("ignore:The series .* have no data to learn from")

SAVED = Path(__file__).parent / "saved"
CASES = joblib.load(SAVED / "format-1-cases.joblib")
SLOW_DB, LOST_TRAFFIC = slice(60, 80), slice(190, 210)
FAULTY, CALM = (
    pd.read_csv(io.StringIO(CASES[name]), index_col=0, parse_dates=True).tz_convert("Asia/Tokyo")
    for name in ("faulty", "calm")
)

CASES_2 = joblib.load(SAVED / "format-2-cases.joblib")
CALM_2 = pd.read_csv(io.StringIO(CASES_2["calm"]), index_col=0, parse_dates=True)


def opened(name):
    return pickle.loads(CASES[name]["saved"])


@pytest.fixture(scope="module")
def detector():
    return opened("detector")


@pytest.mark.parametrize("name", ["detector", "grouped", "baseline", "pipeline"])
def test_the_same_faults_are_flagged_and_calm_rows_are_not(name):
    model, was_flagged = opened(name), CASES[name]["was_flagged"]
    is_flagged = model.predict(FAULTY) == -1
    # Once centred, a weekend's traffic is too small a change to show, also after a new fit.
    for fault in [SLOW_DB] if name == "pipeline" else [SLOW_DB, LOST_TRAFFIC]:
        assert is_flagged[fault].mean() >= was_flagged[fault].mean() > 0.5
    assert (model.predict(CALM) == -1).mean() < 0.01


def test_every_encoder_opens_and_the_detector_flags_the_recorded_fault():
    saved = joblib.load(SAVED / "format-1.joblib")
    table = pd.read_csv(SAVED / "format-1.csv", index_col="time", parse_dates=True)
    X, in_fault = table.drop(columns=list(saved)), np.isin(np.arange(len(table)), range(40, 54))
    assert set(saved) > set(ENCODERS)
    for name, it in saved.items():
        decision = it.update(X) - it.offset if "stream" in name else it.decision_function(X)
        assert (decision[~in_fault] >= 0).all(), name
        # Those with a history of 300 rows hardly flagged it.
        assert in_fault[np.argsort(decision)[: 5 if "detector" in name else 1]].all(), name
        if (table[name][~in_fault] >= 0).mean() > 0.95:  # "paper" flagged many normal rows too
            assert (decision < 0).sum() >= (table[name][in_fault] < 0).sum() // 2, name


def test_parameters_names_and_seasonality_are_kept(detector):
    kept = {"window_length": 8, "n_heads": 2, "drift_horizon": "12h", "false_alarm_rate": 0.005}
    added = {"hidden_channels": 16, "metric_kinds": "auto", "scale_to_zero": None}
    assert (kept | added).items() <= clone(detector).get_params().items()
    assert detector.graph.target.tolist() == ["api", "auth", "db"]
    assert list(detector.feature_names_in_) == list(CALM)
    assert detector.metric_kinds_["ready_pods"] == "capacity"
    assert detector.history_[:, "epoch"] == list(range(1, 11))

    is_seasonal = CALM.columns.str.contains("requests|cpu")
    expected = detector.observed_and_expected(CALM.tz_convert("UTC"))[1].to_numpy()
    ratio = expected[:, is_seasonal] / CASES["detector"]["expected"][:, is_seasonal]
    assert np.median(np.abs(ratio - 1)) < 0.05
    assert [nodes[0] for nodes in detector.incidents(FAULTY).nodes] == ["db", "api"]


def test_an_unfitted_model_gains_the_new_parameters_and_fits():
    grouped = opened("unfitted")
    assert grouped.get_params()["detector__metric_kinds"] == "auto"
    assert set(grouped.set_params(detector__max_epochs=0).fit(CALM).detectors_) == {"front", "back"}


@pytest.mark.parametrize(
    ("column", "value", "n_rows"),
    [
        ("api__errors", 5, 10),
        ("db__errors", 5, 10),
        ("web__errors", 40, 4),
        ("db__ready_pods", 1, 20),
        ("auth__skew", -12, 4),
        (["auth__requests", "auth__latency", "auth__cpu", "auth__skew"], np.nan, 20),
    ],
)
def test_constant_rare_signed_and_silent_series_are_watched(detector, column, value, n_rows):
    X = CALM[:80].copy()
    X.loc[X.index[40 : 40 + n_rows], column] = value
    (nodes,) = detector.incidents(X).nodes
    assert nodes[0] == np.ravel(column)[0].split("__")[0]


@pytest.mark.parametrize(("column", "value"), [("db__latency", 400), ("web__errors", 40)])
def test_an_obvious_fault_pages(detector, column, value):
    X = CALM[:80].copy()
    X.loc[X.index[40:50], column] = value
    assert detector.incidents(X).urgency.tolist() == ["page"]


def test_the_rate_moves_the_threshold_from_where_it_was(detector):
    assert detector.offset_ == pytest.approx(-detector._model.threshold(0.005))
    offsets = [opened("detector").set_params(false_alarm_rate=r).offset_ for r in (0.05, "7D")]
    assert offsets[0] > detector.offset_ > offsets[1]


def test_a_short_gap_does_not_page(detector):
    X = CALM[:80].copy()
    X.loc[X.index[40:46], X.columns.str.startswith("auth")] = np.nan
    assert detector.incidents(X).empty


@pytest.mark.parametrize(("name", "usual"), [("raised", "detector"), ("raised groups", "grouped")])
def test_an_offset_that_the_user_tripled_stays_about_that_far_out(name, usual):
    assert 2.4 < opened(name).offset_ / opened(usual).offset_ <= 3.001


def test_the_grouped_offset_is_that_of_its_groups():
    grouped = opened("grouped")
    assert grouped.offset_ == pytest.approx(grouped.stream().offset)


@pytest.mark.parametrize("name", ["stream", "grouped stream"])
def test_a_stream_keeps_its_place_and_its_open_incident(name):
    stream, (start, end, node, metric) = opened(name), CASES[name]["incident"]
    incident = stream.incident
    assert (str(incident.start), str(incident.end)) == (start, end)
    assert (incident.nodes[0], incident.metrics[0], stream.n_rows) == (node, metric, 70)
    assert incident.urgency == "page"
    assert incident.changes[0]["observed"] > 3 * incident.changes[0]["expected"]
    with pytest.raises(ValueError, match="duplicate"):
        stream.update(FAULTY[69:])

    stream = pickle.loads(pickle.dumps(stream))
    stream.update(FAULTY[70:150])
    (closed,) = (event for event in stream.events if event.urgency == "page")
    assert (closed.start, closed.nodes[0], closed.ending) == (incident.start, node, "recovered")
    assert FAULTY.index[79] <= closed.end <= FAULTY.index[85]


def test_a_stream_keeps_what_it_had_taken_as_normal(detector):
    deployed = CALM[432:].assign(web__cpu=2 * CALM.web__cpu, db__ready_pods=3)
    stream = opened("drifted stream")
    assert (stream.update(deployed) < stream.offset).mean() < 0.02
    assert {nodes[0] for nodes in detector.incidents(deployed).nodes} & {"web", "db"}


@pytest.mark.parametrize("name", ["detector", "grouped", "baseline"])
def test_a_partial_fit_on_a_day_and_a_new_service(name):
    X = FAULTY.assign(cache__latency=CALM.db__latency[::-1].to_numpy())
    model = opened(name)
    model.set_params(**{"groups": model.groups | {"cache": "back"}} if name == "grouped" else {})
    is_flagged = model.partial_fit(X[300:]).predict(X[:300]) == -1
    assert "cache" in model.nodes_
    assert is_flagged[SLOW_DB].all()
    assert is_flagged[LOST_TRAFFIC].all()
    assert is_flagged[100:190].mean() < 0.05


def test_every_way_of_opening_and_saving_again_gives_the_same_scores(detector, tmp_path):
    trusted = ["skstgcl.AdaptiveSTGraphDetector"]
    joblib.dump(detector, tmp_path / "again")
    assert detector.__getstate__()["format"] == _saving.FORMAT
    for other in (
        skops.io.loads(CASES["detector"]["skops"], trusted=trusted),
        joblib.load(tmp_path / "again", mmap_mode="r"),
    ):
        assert_same_scores(other.decision_function(FAULTY), detector.decision_function(FAULTY))


def test_a_command_line_model_reads_files_as_it_did(tmp_path):
    """Its cells are in "kp/s", whose prefix was dropped then and is applied now."""
    detector = joblib.load(io.BytesIO(CASES["command line"]["saved"]))
    assert type(detector) is AdaptiveSTGraphDetector
    (tmp_path / "new.csv").write_text(text := CASES["command line"]["csv"])
    frame = read_metrics(tmp_path / "new.csv", like=detector.reading_)
    assert str(frame.index.tz) == "Asia/Tokyo"
    assert f"{frame.iloc[0, 0]} kp/s" == text.splitlines()[1].split(",")[1]
    assert detector.incidents(frame).empty
    pd.testing.assert_frame_equal(read_metrics(tmp_path / "new.csv", like=frame), frame)


@pytest.fixture(scope="module")
def format_2():
    """The models, the rows, and what each model's ``decision_function`` was on them."""
    saved = joblib.load(SAVED / "format-2.joblib")
    table = pd.read_csv(SAVED / "format-2.csv", index_col="time", parse_dates=True)
    return saved, table.drop(columns=list(saved)), table[list(saved)]


@pytest.mark.parametrize("name", ["detector", "grouped", *ENCODERS])
def test_format_2_flags_the_rows_that_it_flagged(format_2, name):
    saved, X, before = format_2
    is_flagged, was_flagged = saved[name].predict(X) == -1, before[name].to_numpy() < 0
    is_outside = ~np.isin(np.arange(len(X)), range(80, 90))
    assert is_flagged[was_flagged].all()
    assert is_flagged[83:90].all()
    assert (is_flagged & ~was_flagged)[is_outside].mean() <= 0.02


def test_format_2_keeps_its_trained_weights_and_its_kinds(format_2, monkeypatch):
    monkeypatch.setattr(PanelDetector, "__setstate__", lambda it, state: vars(it).update(state))
    as_saved = joblib.load(SAVED / "format-2.joblib")
    for name in ("detector", *ENCODERS):
        weights = format_2[0][name].__getstate__()["model"]["predictor"]["weights"]
        for key, values in as_saved[name].model["predictor"]["weights"].items():
            np.testing.assert_array_equal(weights[key], values)
    monkeypatch.undo()
    assert pickle.loads(CASES_2["detector"]).metric_kinds_["memory"] == "resource"
    assert infer_kind("memory") != "resource"


@pytest.mark.parametrize("name", ["detector stream", "grouped stream"])
def test_format_2_keeps_its_open_incident_and_pages_for_the_next(format_2, name):
    saved, X, before = format_2
    stream = pickle.loads(pickle.dumps(saved[name]))
    incident = stream.incident
    assert (incident.urgency, incident.metrics[0]) == ("page", ("compute-01", "latency"))
    assert stream.last_score < stream.offset

    is_flagged = stream.update(X) < stream.offset
    closed = stream.events[0]
    assert (closed.status, closed.start, closed.ending) == ("closed", incident.start, "recovered")
    assert is_flagged[83:90].all()
    assert np.delete(is_flagged != (before[name] < 0).to_numpy(), range(80, 90)).mean() <= 0.05
    assert any(e.urgency == "page" and X.index[80] <= e.end < X.index[95] for e in stream.events)


@pytest.mark.parametrize(
    ("name", "statuses"),
    [("first errors", {"closed"}), ("not yet open", {"opened", "closed"}), ("accepted", set())],
)
def test_a_stream_of_format_2_goes_on_from_within_a_block(name, statuses):
    case = CASES_2[name]
    stream, X = pickle.loads(case["saved"]), CALM_2.assign(**{case["column"]: case["values"]})
    is_flagged = stream.update(X[62:]) < stream.offset
    assert {event.status for event in stream.events} - {"escalated"} == statuses
    assert len({event.start for event in stream.events}) == bool(statuses)
    assert (is_flagged[2:28] == bool(statuses)).all()
    assert all(event.urgency == "page" for event in stream.events[-1:])


@pytest.mark.parametrize("column", ["db__latency", "api__latency", "web__errors"])
def test_format_2_pages_for_an_obvious_fault_also_in_a_spiky_series(column):
    detector, X = pickle.loads(CASES_2["detector"]), CALM_2.copy()
    assert detector.incidents(X).empty
    X.loc[X.index[100:115], column] *= 20 if "errors" in column else 4
    assert detector.incidents(X).urgency.tolist() == ["page"]


def test_format_2_keeps_an_offset_that_the_user_doubled():
    detector, raised, groups = (
        pickle.loads(CASES_2[name]) for name in ("detector", "raised", "raised groups")
    )
    assert detector.offset_ == pytest.approx(-detector._model.threshold(pd.Timedelta("7D")))
    assert raised.offset_ == pytest.approx(2 * detector.offset_)
    assert groups.stream().offset == pytest.approx(2 * detector.offset_)


def test_format_2_opens_without_torch_or_the_converters_of_format_1():
    code = "import joblib, sys; joblib.load(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", code, SAVED / "format-2.joblib"]
    loaded = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert "skstgcl._migration.format_2.stream" in loaded
    assert not {"torch", "skstgcl._migration.format_1.model"} & set(loaded)


def test_format_2_goes_on_with_a_partial_fit():
    detector = pickle.loads(CASES_2["detector"]).partial_fit(CALM_2)
    X = CALM_2.copy()
    X.loc[X.index[100:115], "db__latency"] *= 4
    assert [nodes[0] for nodes in detector.incidents(X).nodes] == ["db"]

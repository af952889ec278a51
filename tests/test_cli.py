"""The commands, as a user meets them."""

import csv
import importlib.util
import io
import json
import os
import shlex
import stat
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_scores, quick, scaled

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.cli import main
from skstgcl.datasets import make_cloud_metrics

FORMULA = '=HYPERLINK("x");@SUM(1)'


def as_long(frame):
    return frame.melt(ignore_index=False).rename(columns={"service": "team"})


@pytest.fixture(scope="module")
def system():
    """Its first service is named like a formula, and fails in rows 50 to 69 of the test."""
    data = make_cloud_metrics(3, n_train=300, n_test=100, anomaly_ratio=0, random_state=0)
    names = {data.train.columns[0][0]: FORMULA}
    data.train = data.train.rename(columns=names)
    data.test = scaled(data.test.rename(columns=names), FORMULA, slice(50, 70), 30)
    return data


@pytest.fixture(scope="module")
def files(system, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    train, test, model = (folder / name for name in ("train.csv", "test.csv", "model"))
    as_long(system.train).to_csv(train)
    as_long(system.test).to_csv(test)
    assert main(["fit", str(train), "-o", str(model), "--service", "team", "--max-epochs=1"]) == 0
    return folder


@pytest.fixture
def run(files, tmp_path, monkeypatch, capsys):
    """Runs a command in a folder with copies of the files."""
    monkeypatch.chdir(tmp_path)
    for path in files.iterdir():
        Path(path.name).write_bytes(path.read_bytes())

    def run(command, status=0):
        assert main(shlex.split(command)) == status
        return capsys.readouterr()

    return run


def test_score_is_the_api_of_a_detector_fitted_on_the_frame(run, system):
    reference = quick().fit(system.train)
    table = pd.read_csv(io.StringIO(run("score model test.csv").out), parse_dates=["time"])
    assert list(table.columns) == ["time", "score", "anomaly", "leading_service"]
    assert list(table.time) == list(system.test.index)
    assert_same_scores(table.score, reference.score_samples(system.test))
    assert list(table.anomaly) == list(reference.predict(system.test) == -1)


def test_names_that_look_like_formulas_stay_text(run):
    rows = list(csv.DictReader(io.StringIO(run("score model test.csv").out)))
    assert rows[60]["anomaly"] == "1"
    assert rows[60]["leading_service"] == "'=HYPERLINK(\"x\");'@SUM(1)"


def test_incidents_are_json_lines(run, system):
    incidents = [json.loads(x) for x in run("score model test.csv --incidents").out.splitlines()]
    worst = max(incidents, key=lambda incident: incident["severity"])
    assert pd.Timestamp(worst["start"]) == system.test.index[50]
    assert worst["services"][0] == worst["metrics"][0]["service"] == FORMULA
    (expected,) = joblib.load("model").incidents(system.test).itertuples()
    assert (worst["urgency"], worst["summary"]) == ("page", expected.summary)


def test_planned_work_and_why_there_was_no_page(run, system):
    times = system.test.index
    Path("work.csv").write_text(f"start,end,service\n{times[45]},{times[59]},\n")
    for state in ("", "--state state"):
        line = run(f"score model test.csv --incidents --maintenance work.csv {state}").out
        assert pd.Timestamp(json.loads(line)["start"]) == times[60]
    run("report model test.csv --maintenance work.csv")
    assert f"all services from {times[45]}" in Path("report.html").read_text(encoding="utf-8")
    why = f"why model test.csv '{FORMULA}' '{times[50]}' '{times[58]}'"
    assert run(why).out.startswith("It did page")
    assert run(f"{why} --maintenance work.csv").out.startswith("In maintenance")
    assert "no service 'db'" in run(f"why model test.csv db '{times[50]}'", status=1).err


def test_the_leading_service_is_that_of_the_one_ranking(run, system):
    table = pd.read_csv(io.StringIO(run("score model test.csv").out))
    leading = joblib.load("model").leading_nodes(system.test)
    assert list(table.leading_service.notna()) == list(table.anomaly == 1)
    assert ["HYPERLINK" in str(name) for name in table.leading_service] == list(leading == FORMULA)


def test_an_incident_says_what_changed_and_how_it_ended(run, system):
    frame = system.test.copy()
    frame.iloc[90:, -6:] = np.nan
    frame.to_csv("silent.csv")
    lines = run("score model silent.csv --incidents").out.splitlines()
    *_, fault, silence = (json.loads(line, parse_constant=pytest.fail) for line in lines)
    assert (fault["ending"], fault["changes"][0]["direction"]) == ("recovered", "up")
    assert fault["changes"][0]["observed"] > 10 * fault["changes"][0]["expected"]
    assert (silence["ending"], silence["ongoing"]) == (None, True)
    assert (silence["changes"][0]["direction"], silence["changes"][0]["observed"]) == (
        "silent",
        None,
    )


@pytest.mark.parametrize(
    ("flags", "parameters", "kinds"),
    [
        ("", {"false_alarm_rate": "7D", "metric_kinds": "auto"}, "latency: 1 (latency)"),
        ("--false-alarm-rate 0.01", {"false_alarm_rate": 0.01}, "traffic: 2 ("),
        ("--false-alarm-rate 30D", {"false_alarm_rate": "30D"}, "resource: 2 ("),
        ("--metric-kinds none", {"metric_kinds": None}, "kinds     unknown: 6 ("),
        ("--metric-kinds cpu=errors", {"metric_kinds": {"cpu": "errors"}}, "errors: 1 (cpu)"),
        ("--scale-to-zero a,b", {"scale_to_zero": ["a", "b"]}, "latency: 1 (latency)"),
    ],
)
def test_fit_passes_its_options_on(run, monkeypatch, flags, parameters, kinds):
    monkeypatch.setattr(AdaptiveSTGraphDetector, "fit", lambda self, X, **_: self)
    assert kinds in run(f"fit train.csv --service team -o model {flags}").out
    assert joblib.load("model").get_params().items() >= parameters.items()


def test_runs_with_a_state_equal_one_long_run(run, system):
    rows, incidents = [], []
    for start, stop in [(0, 51), (45, 60), (50, 55), (60, 61), (61, 100)]:
        as_long(system.test[start:stop]).to_csv("part.csv")
        rows.append(pd.read_csv(io.StringIO(run("score model part.csv --state rows").out)))
        incidents.append(run("score model part.csv --state incidents --incidents").out)
    whole = pd.read_csv(io.StringIO(run("score model test.csv").out))
    joined = pd.concat([part for part in rows if len(part)], ignore_index=True)
    pd.testing.assert_frame_equal(joined, whole, check_dtype=False, atol=1e-4, rtol=1e-4)
    assert [json.loads(line)["ongoing"] for line in incidents[1:]] == [True, True, True, False]
    last, long = json.loads(incidents[-1]), json.loads(run("score model test.csv --incidents").out)
    assert [last[key] for key in ("start", "end")] == [long[key] for key in ("start", "end")]


def test_a_state_goes_over_to_a_new_model(run, system):
    for name, rows in [("first", slice(60)), ("next", slice(60, 100)), ("both", slice(55, 100))]:
        as_long(system.test[rows]).to_csv(name)
    opened = json.loads(run("score model first --state state --incidents").out)
    joblib.dump(quick(random_state=1).fit(system.train), "model")
    flags = "--state state --incidents --service team"
    assert "Include the rows up to" in run(f"score model next {flags}", status=1).err
    closed = json.loads(run(f"score model both {flags}").out)
    assert (closed["start"], closed["ending"]) == (opened["start"], "recovered")


def test_the_incident_options(run):
    assert not json.loads(run("score model test.csv --incidents").out)["ongoing"]
    run("report model test.csv --min-duration 1h")
    assert "No incidents." in Path("report.html").read_text(encoding="utf-8")
    assert not run("score model test.csv --incidents --min-duration 1h").out
    assert json.loads(run("score model test.csv --incidents --cooldown 50 --device cpu").out)[
        "ongoing"
    ]


@pytest.mark.parametrize(
    "spans",
    [
        "Start,End,why\n2026-01-05 01:00,2026-01-05 01:09,deploy\n",
        '{"start": "2026-01-05T01:00:00", "end": "2026-01-05T01:09:00", "services": []}\n',
    ],
)
def test_fit_excludes_spans(run, system, spans):
    Path("spans").write_text(spans)
    run("fit train.csv --service team -o model --max-epochs 1 --exclude spans --device cpu")
    reference = quick().fit(system.train, exclude=np.arange(300) // 10 == 6)
    assert_same_scores(*(d.score_samples(system.test) for d in (joblib.load("model"), reference)))


def test_one_late_scrape_is_scored_on_the_training_grid(run, system):
    row = system.test[:1]
    as_long(row.shift(freq="-7s")).to_csv("row.csv")
    assert run("score model row.csv").out.splitlines()[1].startswith(row.index[0].isoformat())


def test_a_model_saved_from_python(run, system):
    joblib.dump(quick().fit(system.train), "own")
    assert run("score own test.csv --service team") == run("score model test.csv")


def test_a_warning_is_one_line_said_once(run, system):
    as_long(system.test.iloc[:, :-1]).to_csv("fewer.csv")
    (line,) = run("score model fewer.csv").err.splitlines()
    assert line.startswith("skstgcl: warning: X lacks")
    assert system.test.columns[-1][1] in line


def test_fit_summarizes_and_takes_a_graph(run, system):
    frame = system.train.copy()
    frame["db", "up"], frame["db", "lag"] = 1.0, np.nan
    frame["db", "sent"] = frame["db", "queries_total"] = np.arange(300.0) ** 0.5
    frame.drop(frame.index[10:13]).to_csv("wide.csv")
    Path("calls.csv").write_text("Source;Target\nweb; db\n")
    Path("model").chmod(0o600)
    printed = run("fit wide.csv --graph calls.csv -o model --max-epochs 1")
    for line in [
        "step      60 s; 3 steps have no row",
        "services  4 (",
        "counters  1 (queries_total)",
        "missing   4.6% of the cells",
        "empty     1 (db lag)",
        "constant  1 (db up)",
        "rising    1 (db sent)",
    ]:
        assert line in printed.out
    assert "%|" in printed.err
    assert joblib.load("model").graph.to_numpy().tolist() == [["web", "db"]]
    assert stat.S_IMODE(Path("model").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv", "absent.csv: No such file"),
        ("fit train.csv", "--service team if that names the service, --metric metric,team"),
        ("fit train.csv --step often", "train.csv: --step must be a duration"),
        ("fit days.csv", "Pass --dayfirst or --no-dayfirst."),
        ("fit days.csv --encoding martian", "unknown encoding"),
        ("fit train.csv --graph test.csv", "columns source and target"),
        ("fit train.csv -o absent/model", "Cannot write absent/model: No such file"),
        ("fit train.csv -o .", "not a regular file"),
        ("fit train.csv -o ./train.csv", "an input of this command"),
        ("report model test.csv -o model", "an input of this command"),
        ("fit train.csv --exclude test.csv", "test.csv must be a CSV or JSON lines"),
        ("fit watch.toml --step 1s", "--step is for exports"),
        ("score model test.csv --cooldown soon", "cooldown must be a duration"),
        ("score model test.csv --state absent/state", "Cannot write absent/state"),
        ("score model test.csv --state test.csv", "an input of this command"),
        ("score test.csv model", "test.csv is not a model"),
        ("score cut test.csv", "cut is not a model"),
        ("score list test.csv", "holds a list"),
        ("score model model", "model: The file is not"),
        ("score model days.csv --dayfirst", "was seen in fit"),
    ],
)
def test_an_error_is_one_line_and_comes_before_the_fit(run, monkeypatch, command, message):
    monkeypatch.setattr(AdaptiveSTGraphDetector, "fit", lambda *_: pytest.fail("fitted"))
    Path("days.csv").write_text("time,cpu\n01/02/2026,1\n")
    Path("cut").write_bytes(Path("model").read_bytes()[:500])
    joblib.dump([], "list")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed = run(command, status=1)
    (line,) = printed.err.splitlines()
    assert line.startswith("skstgcl: error: ")
    assert message in line
    assert not printed.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_another_file_is_not_taken_for_a_state(run):
    before = Path("train.csv").read_bytes()
    assert "train.csv is no state" in run("score model test.csv --state train.csv", status=1).err
    assert Path("train.csv").read_bytes() == before


def test_a_usage_error_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["score", "model"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "arguments are required" in line


def test_without_matplotlib_the_extra_is_named(run, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "'.[plot]'" in run("report model test.csv", status=1).err


@pytest.mark.parametrize(("failure", "status"), [(KeyboardInterrupt, 130), (OSError("full"), 1)])
def test_a_fit_that_dies_while_saving_keeps_the_old_model(run, monkeypatch, failure, status):
    before = {path: path.read_bytes() for path in Path().iterdir()}

    def dump(detector, file, **_):
        file.write(b"half a model")
        file.flush()
        assert Path("model").read_bytes() == before[Path("model")]  # as a kill would leave it
        raise failure

    monkeypatch.setattr(AdaptiveSTGraphDetector, "fit", lambda self, X, **_: self)
    monkeypatch.setattr(joblib, "dump", dump)
    line = run("fit train.csv --service team -o model", status).err
    assert line.endswith("Interrupted.\n" if status == 130 else "error: model: full.\n")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_reading_from_a_pipe_into_a_closed_one(run, system, monkeypatch):
    (source, feeder), (gone, sink) = os.pipe(), os.pipe()
    os.write(feeder, as_long(system.test[:2]).to_csv().encode())
    os.close(feeder)
    os.close(gone)
    # Closing the output flushes it, as Python does at exit.
    with open(source), open(sink, "w") as output, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", output)
        assert not run(f"score model /dev/fd/{source}", status=141).err


def test_help_loads_no_slow_library():
    command = [sys.executable, "-X", "importtime", "-m", "skstgcl", "fit", "--help"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in ended.stderr.splitlines()}
    assert "--timezone" in ended.stdout
    assert "argparse" in loaded
    assert not loaded & {"numpy", "pandas", "sklearn", "torch"}


def test_a_run_leaves_no_temporary_file_and_no_remark(files, tmp_path):
    """It may run every minute."""
    command = [sys.executable, "-m", "skstgcl", "score", files / "model", files / "test.csv"]
    environment = os.environ | {"TMPDIR": tmp_path}
    assert not subprocess.run(command, capture_output=True, check=True, env=environment).stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_score_loads_only_what_it_needs_and_spares_the_collector(small, tmp_path):
    """The libraries' objects are frozen, but the collector still runs for the rest."""
    joblib.dump(quick().fit(small.train), tmp_path / "model")
    small.test.to_csv(tmp_path / "rows.csv")
    code = """
import gc, sys
from skstgcl.cli import main

assert main(["score", "model", "rows.csv"]) == 0
unneeded = "matplotlib prometheus_client skorch sktime skstgcl.datasets skstgcl.report"
assert not sys.modules.keys() & unneeded.split()
assert gc.isenabled()
assert len(gc.get_objects()) < gc.get_freeze_count() / 10
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)

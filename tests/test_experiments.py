"""The experiments' quick modes, from the command line to the pictures."""

import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

from skstgcl.nn import weights

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def run(monkeypatch, tmp_path):
    def run(script, *arguments):
        monkeypatch.setattr(weights, "ARCHITECTURES", dict(weights.ARCHITECTURES))
        monkeypatch.syspath_prepend(BENCHMARKS)
        options = ["--quick", "--output", str(tmp_path)]
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments), *options])
        runpy.run_path(str(BENCHMARKS / script), run_name="__main__")

    return run


def test_table_on_the_simulator(run, tmp_path):
    run("table.py")
    rows = pd.read_csv(tmp_path / "table-simulated.csv")
    assert rows.model.nunique() == 13
    assert rows.set_index("model").average_precision["skstgcl"] > 0.15, "chance is 0.05"
    assert (tmp_path / "table-simulated.png").exists()


def test_table_on_a_folder_judges_only_labelled_rows(run, small, tmp_path):
    case = tmp_path / "cases" / "suite" / "case"
    case.mkdir(parents=True)
    test, labels = small.train[:100].copy(), pd.Series(0, small.train.index[:100], "Int8")
    test.iloc[40:60] *= 100
    labels.iloc[40:50], labels.iloc[50:60] = 1, pd.NA
    for name, frame in {
        "train": small.train,
        "test": test,
        "labels": labels.to_frame("label"),
    }.items():
        frame.to_parquet(case / f"{name}.parquet")
    run("table.py", tmp_path / "cases", "--models", "z-score", "skstgcl")
    rows = pd.read_csv(tmp_path / "table-real.csv", index_col="model")
    assert rows.loc["z-score", "average_precision"] == 1
    assert rows.loc["skstgcl", "recall"] == 1


def test_ablation(run, tmp_path):
    run("ablation.py")
    rows = pd.read_csv(tmp_path / "ablation-simulated.csv", index_col="variant")
    assert len(rows) == 7
    assert rows.average_precision["full"] != rows.average_precision["no-graph"]


def test_figures(run, tmp_path):
    run("figures.py")
    rows = pd.read_csv(tmp_path / "figures.csv")
    assert rows.groupby("sweep").value.nunique().tolist() == [2, 2, 2, 2]
    assert (tmp_path / "figures.png").exists()

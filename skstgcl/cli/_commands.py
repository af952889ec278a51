"""One function for each command, with the command's arguments."""

import csv
import importlib.util
import sys
import zlib
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.cli._formats import incidents_as_json, scores_as_csv
from skstgcl.cli._storage import check_output, load_model, replacing
from skstgcl.cli._summary import summarize
from skstgcl.datasets import make_cloud_metrics
from skstgcl.io import read_metrics
from skstgcl.report import render_report


def fit(
    file: Path,
    output: Path,
    graph: Path | None,
    seed: int,
    metric_kinds: str | dict[str, str] | None = "auto",
    scale_to_zero: list[str] | None = None,
    false_alarm_rate: float | str | None = None,
    max_epochs: int | None = None,
    **reading: Any,
) -> None:
    check_output(output, file, graph)
    given = {"false_alarm_rate": false_alarm_rate, "max_epochs": max_epochs}
    detector = AdaptiveSTGraphDetector(
        graph=graph and _read_calls(graph),
        metric_kinds=metric_kinds,
        scale_to_zero=scale_to_zero,
        random_state=seed,
        verbose=1,
    ).set_params(**{name: value for name, value in given.items() if value is not None})
    frame = _read(file, **reading)
    print(summarize(frame, metric_kinds), flush=True)
    detector.fit(frame).set_params(verbose=0)
    detector.reading_ = frame.attrs["reading"]
    with replacing(output) as target:
        joblib.dump(detector, target, compress=3)
    print(f"saved {output}")


def score(model: Path, file: Path, incidents: bool, **reading: Any) -> None:
    text = (incidents_as_json if incidents else scores_as_csv)(*_load(model, file, reading))
    # Line by line, since one large write does not notice that a pipe was closed.
    sys.stdout.buffer.writelines(text.encode().splitlines(keepends=True))


def report(model: Path, file: Path, output: Path, **reading: Any) -> None:
    _require_matplotlib()
    check_output(output, model, file)
    page = render_report(*_load(model, file, reading), title=file.name)
    with replacing(output) as target:
        target.write(page.encode(errors="replace"))
    print(f"saved {output}")


def demo(output: Path) -> None:
    _require_matplotlib()
    output.mkdir(parents=True, exist_ok=True)
    history, today, calls, model, page = (
        output / f"demo{name}"
        for name in ("-history.csv", "-today.csv", "-calls.csv", "-model.joblib", "-report.html")
    )
    data = make_cloud_metrics(12, random_state=1)
    data.train.to_csv(history, float_format="%.6g")
    data.test.to_csv(today, float_format="%.6g")
    data.graph[["source", "target"]].to_csv(calls, index=False)

    print(f"$ skstgcl fit {history} --graph {calls} -o {model}")
    fit(history, model, calls, seed=0)
    print(f"\n$ skstgcl report {model} {today} -o {page}")
    report(model, today, page)

    detector, frame = _load(model, today, {})
    incidents = detector.incidents(frame)
    print(f"\n{'simulated fault':<42}detected")
    matched = set()
    for fault in data.faults.itertuples():
        found = incidents[(incidents.start <= fault.end) & (incidents.end >= fault.start)]
        matched.update(found.index)
        truth = f"{fault.start:%H:%M}-{fault.end:%H:%M} {fault.kind} in {fault.culprit}"
        told = [f"{i.start:%H:%M}-{i.end:%H:%M} blames {i.nodes[0]}" for i in found.itertuples()]
        print(f"{truth:<42}{'; '.join(told) or 'missed'}")
    print(f"false incidents: {len(incidents) - len(matched)}")


def _load(
    model: Path, file: Path, reading: dict[str, Any]
) -> tuple[AdaptiveSTGraphDetector, pd.DataFrame]:
    detector = load_model(model)
    return detector, _read(file, like=getattr(detector, "reading_", None), **reading)


def _read(file: Path, **reading: Any) -> pd.DataFrame:
    try:
        return read_metrics(file, **reading)
    except (ValueError, LookupError, EOFError, zlib.error) as error:
        raise ValueError(f"{file}: {error}") from error


def _read_calls(file: Path) -> pd.DataFrame:
    try:
        calls = pd.read_csv(file, sep=None, engine="python", dtype=str, encoding="utf-8-sig")
        calls = calls.rename(columns=lambda name: name.strip().lower())[["source", "target"]]
        return calls.dropna(how="all").apply(lambda names: names.str.strip())
    except (ValueError, KeyError, csv.Error):
        raise ValueError(f"{file} must be a CSV with the columns source and target.") from None


def _require_matplotlib() -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise ImportError("The report needs the plot extra: pip install '.[plot]' in the clone.")

"""One function for each command, with the command's arguments."""

import importlib.util
from pathlib import Path
from typing import Any

import joblib

from skstgcl import AdaptiveSTGraphDetector
from skstgcl._frontend.files import read_columns, replacing
from skstgcl._frontend.summary import summarize
from skstgcl.cli._reading import read_history, read_rows, read_spans, source_of
from skstgcl.cli._scoring import score
from skstgcl.cli._storage import check_output, load_model
from skstgcl.cli._watching import accept, watch
from skstgcl.datasets import make_cloud_metrics
from skstgcl.report import render_report

__all__ = ["accept", "demo", "fit", "report", "score", "watch"]


def fit(
    file: Path,
    output: Path,
    graph: Path | None,
    exclude: Path | None,
    parameters: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    check_output(output, file, graph, exclude)
    source, spans = source_of(file, reading), exclude and read_spans(exclude)
    calls = graph and read_columns(graph, ["source", "target"])
    parameters = (source.config.model if source else {"random_state": 0}) | parameters
    frame = read_history(file, source, reading)
    if source and not graph:
        calls = source.calls(frame.index[-1])
    detector = AdaptiveSTGraphDetector(graph=calls, verbose=1, **parameters)
    print(summarize(frame, detector.metric_kinds), flush=True)
    detector.fit(frame, exclude=spans).set_params(verbose=0)
    detector.reading_ = frame.attrs["reading"]
    with replacing(output) as target:
        joblib.dump(detector, target, compress=3)
    print(f"saved {output}")


def report(
    model: Path,
    file: Path,
    output: Path,
    device: str | None,
    joining: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    _require_matplotlib()
    check_output(output, model, file)
    source, detector = source_of(file, reading), load_model(model, device)
    joining = (source.config.incidents if source else {}) | joining
    frame = read_rows(file, source, reading, detector)
    page = render_report(detector, frame, title=file.name, **joining)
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
    for path, frame in [(history, data.train), (today, data.test)]:
        with replacing(path) as target:
            frame.to_csv(target, float_format="%.6g")
    with replacing(calls) as target:
        data.graph[["source", "target"]].to_csv(target, index=False)

    print(f"$ skstgcl fit {history} --graph {calls} -o {model}")
    fit(history, model, calls, exclude=None, parameters={}, reading={})
    print(f"\n$ skstgcl report {model} {today} -o {page}")
    report(model, today, page, device=None, joining={}, reading={})

    detector = load_model(model, device=None)
    incidents = detector.incidents(read_rows(today, None, {}, detector))
    print(f"\n{'simulated fault':<42}detected")
    matched = set()
    for fault in data.faults.itertuples():
        found = incidents[(incidents.start <= fault.end) & (incidents.end >= fault.start)]
        matched.update(found.index)
        truth = f"{fault.start:%H:%M}-{fault.end:%H:%M} {fault.kind} in {fault.culprit}"
        told = [f"{i.start:%H:%M}-{i.end:%H:%M} blames {i.nodes[0]}" for i in found.itertuples()]
        print(f"{truth:<42}{'; '.join(told) or 'missed'}")
    print(f"false incidents: {len(incidents) - len(matched)}")


def _require_matplotlib() -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise ImportError("The report needs the plot extra: pip install '.[plot]' in the clone.")

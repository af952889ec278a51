"""``demo``: the other commands on a simulated system, and their findings beside the truth."""

from pathlib import Path

from skstgcl._frontend.files import replacing
from skstgcl.cli._fitting import fit
from skstgcl.cli._reading import read_rows
from skstgcl.cli._reporting import report, require_matplotlib
from skstgcl.cli._storage import load_model
from skstgcl.datasets import make_cloud_metrics


def demo(output: Path) -> None:
    require_matplotlib()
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
        told = [
            f"{i.start:%H:%M}-{i.end:%H:%M} {i.urgency} blames {i.nodes[0]}"
            for i in found.itertuples()
        ]
        print(f"{truth:<42}{'; '.join(told) or 'missed'}")
    n_false = incidents.urgency.drop(index=list(matched)).value_counts()
    print(f"false pages: {n_false.get('page', 0)}, other notices: {n_false.get('notice', 0)}")
    if len(pages := incidents[incidents.urgency == "page"]):
        print(f"\nThe worst page reads:\n{pages.summary[pages.severity.idxmax()]}")

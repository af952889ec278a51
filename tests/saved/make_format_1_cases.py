"""How format-1-cases.joblib was written. It runs only on the release that saves format 1.

Each model is pickled by itself, so that a test migrates only the one that it opens.
"""

import pickle
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import skops.io
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skstgcl import AdaptiveSTGraphDetector, GroupedDetector, _saving
from skstgcl.baselines import BaselineDetector
from skstgcl.cli import main
from skstgcl.datasets import make_cloud_metrics

assert _saving.FORMAT == 1
CALLS = pd.DataFrame({"source": ["web", "web", "api"], "target": ["api", "auth", "db"]})


def shop(days, step):
    """Four services with a daily and a weekly rhythm, and series of each awkward sort."""
    rng = np.random.default_rng(0)
    index = pd.date_range("2026-05-04", periods=days * (86_400 // step), freq=f"{step}s", tz="UTC")
    index = index.tz_convert("Asia/Tokyo")
    hours = (index.hour + index.minute / 60).to_numpy()
    load = (1 + 0.5 * np.sin(hours * np.pi / 12)) * np.where(index.day_of_week > 4, 0.5, 1)
    columns = {}
    for size, service in enumerate(["web", "api", "auth", "db"], start=1):
        noise = rng.lognormal(0, 0.04, (3, len(index)))
        columns[service, "requests"] = 100 * size * load * noise[0]
        columns[service, "latency"] = 20 * size * noise[1]
        columns[service, "cpu"] = (10 + 10 * load) * noise[2]
    columns["web", "errors"] = 1.0 * (rng.random(len(index)) < 0.02)
    columns["api", "errors"] = 0.0
    columns["db", "errors"] = np.nan
    columns["db", "ready_pods"] = 6.0
    columns["auth", "skew"] = rng.normal(size=len(index))
    columns["auth", "retired"] = np.nan
    return pd.DataFrame(columns, index).round(1).astype(np.float32)


def scaled(frame, column, rows, factor):
    frame = frame.copy()
    frame.iloc[rows, frame.columns.get_loc(column)] *= factor
    return frame


def flat(frame):
    return frame.set_axis(frame.columns.map("__".join), axis=1)


def case(model, X, **facts):
    is_stream = hasattr(model, "update")
    saved = pickle.dumps(model)
    margin = model.update(X) - model.offset if is_stream else model.decision_function(X)
    return {"saved": saved, "was_flagged": margin < 0, **facts}


def open_incident(stream):
    incident = stream.incident
    return str(incident.start), str(incident.end), incident.nodes[0], incident.metrics[0]


everything = shop(22, 600)
train, calm = everything[: 18 * 144], everything[18 * 144 :]  # from a Friday to a Monday
faulty = scaled(calm, ("db", "latency"), slice(60, 80), 4)
faulty = scaled(faulty, ("api", "requests"), slice(190, 210), 0.25)
detector = AdaptiveSTGraphDetector(8, 2, graph=CALLS, drift_horizon="12h", random_state=0)
groups = {"web": "front", "auth": "front", "api": "back", "db": "back"}
scaler = StandardScaler().set_output(transform="pandas")

cases = {
    "unfitted": {"saved": pickle.dumps(GroupedDetector(detector, groups))},
    "detector": case(detector.fit(train), faulty, skops=skops.io.dumps(detector)),
    "grouped": case(grouped := GroupedDetector(clone(detector), groups).fit(train), faulty),
    "baseline": case(BaselineDetector("gat", random_state=0).fit(train), faulty),
    "pipeline": case(make_pipeline(scaler, clone(detector)).fit(flat(train)), flat(faulty)),
}
cases["detector"]["expected"] = detector.observed_and_expected(calm)[1].to_numpy(np.float32)

for name, model in {"stream": detector, "grouped stream": grouped}.items():
    stream = model.stream(min_duration=3, cooldown=5)
    stream.update(faulty[:62])
    stream.update(faulty[62:70])
    cases[name] = case(stream, faulty[70:], incident=open_incident(stream))

stream = detector.stream()
deployed = scaled(calm, ("web", "cpu"), slice(None), 2)
deployed["db", "ready_pods"] = 3.0
stream.update(deployed[:432])
cases["drifted stream"] = case(stream, deployed[432:])

detector.offset_ *= 3
grouped.offset_ *= 3
cases |= {"raised": case(detector, faulty), "raised groups": case(grouped, faulty)}

with tempfile.TemporaryDirectory() as folder:
    file, output = Path(folder, "history.csv"), Path(folder, "model.joblib")
    cells = make_cloud_metrics(3, n_train=300, random_state=0).train.xs("cpu", axis=1, level=1)
    cells = cells.round(1).astype(str).add_suffix(".packets") + " kp/s"
    cells.to_csv(file)
    pattern = r"(?P<service>.+)\.(?P<metric>.+)"
    main(["fit", str(file), "-o", str(output), "--pattern", pattern, "--timezone", "Asia/Tokyo"])
    cases["command line"] = {"saved": output.read_bytes(), "csv": cells[-60:].to_csv()}

rows = {"faulty": flat(faulty).to_csv(), "calm": flat(calm).to_csv()}
joblib.dump(cases | rows, Path(__file__).with_name("format-1-cases.joblib"), compress=("xz", 9))

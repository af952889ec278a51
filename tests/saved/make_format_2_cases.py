"""How format-2-cases.joblib was written. It runs only on the release that saves format 2."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from skstgcl import AdaptiveSTGraphDetector, GroupedDetector, _saving

assert _saving.FORMAT == 2
rng, index = np.random.default_rng(0), pd.date_range("2026-05-04", periods=3200, freq="min")
columns = {}
for service in ("web", "api", "db"):
    noise = rng.lognormal(0, 0.04, (4, len(index)))
    columns[f"{service}__requests"] = 1000 * noise[0]
    columns[f"{service}__latency"] = 20 * noise[1]
    columns[f"{service}__memory"] = 500 * noise[2]
    columns[f"{service}__errors"] = 5 * noise[3] * (service == "web")
# Single rows in which it is ten times as slow are usual for this one.
columns["api__latency"][rng.random(len(index)) < 0.005] *= 10
frame = pd.DataFrame(columns, index).round(1)
train, calm = frame[:3000], frame[3000:]

detector = AdaptiveSTGraphDetector(max_epochs=1, random_state=0).fit(train)
grouped = GroupedDetector(detector, {"web": "front", "api": "back", "db": "back"}).fit(train)
cases = {"calm": calm.to_csv(), "detector": pickle.dumps(detector)}

# Each stream stops within a block, at row 62, and its trouble lasts up to row 90.
for name, column, value, first in [
    ("first errors", "db__errors", 50 + np.arange(len(calm)) % 7, 50),
    ("not yet open", "db__latency", 10 * calm.db__latency, 61),
    ("accepted", "db__latency", 10 * calm.db__latency, 50),
]:
    is_faulty = np.isin(np.arange(len(calm)), range(first, 90))
    X = calm.assign(**{column: np.where(is_faulty, value, calm[column])})
    stream = detector.stream()
    stream.update(X[:62])
    if name == "accepted":
        stream.accept(stream.incident)
    cases[name] = {"saved": pickle.dumps(stream), "column": column, "values": X[column].to_numpy()}

detector.offset_ *= 2
grouped.offset_ *= 2
cases |= {"raised": pickle.dumps(detector), "raised groups": pickle.dumps(grouped)}

joblib.dump(cases, Path(__file__).with_name("format-2-cases.joblib"), compress=("xz", 9))

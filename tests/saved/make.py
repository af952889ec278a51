"""Write the current format's sample models and their scores. Never rewrite a released format's.

Run it as ``python tests/saved/make.py``.
"""

from pathlib import Path

import joblib

from skstgcl import AdaptiveSTGraphDetector, GroupedDetector
from skstgcl._saving import FORMAT
from skstgcl.baselines import ENCODERS, BaselineDetector
from skstgcl.datasets import make_cloud_metrics

data = make_cloud_metrics(3, n_test=120, anomaly_ratio=0.1, random_state=0)
train, test = (
    part.loc[:, (slice(None), ["cpu", "latency"])].round(2).copy()
    for part in (data.train, data.test)
)
detector = AdaptiveSTGraphDetector(graph=data.graph, max_epochs=2, random_state=0).fit(train)
groups = dict(zip(detector.nodes_, "aab", strict=True))
models = {
    "detector": detector,
    "grouped": GroupedDetector(detector, groups).fit(train[-300:]),
    **{e: BaselineDetector(e, max_epochs=2, random_state=0).fit(train[-300:]) for e in ENCODERS},
}
streams = {f"{name} stream": models[name].stream() for name in ("detector", "grouped")}
# The streams are saved in an incident, and one more comes in the rows that are scored.
latest = train[-101:].copy()
latest.loc[latest.index[-8:], (detector.nodes_[1], "latency")] *= 8
test.loc[test.index[80:90], (detector.nodes_[2], "latency")] *= 8
for stream in streams.values():
    stream.update(latest)
    assert stream.incident

stem = Path(__file__).parent / f"format-{FORMAT}"
joblib.dump(models | streams, stem.with_suffix(".joblib"), compress=9)
test.columns = detector.feature_names_in_
scores = {name: model.decision_function(test) for name, model in models.items()}
scores |= {name: stream.update(test) - stream.offset for name, stream in streams.items()}
test.assign(**scores).round(6).to_csv(stem.with_suffix(".csv"))

"""Write the current format's sample model and its scores. Never rewrite a released format's."""

from pathlib import Path

import joblib

from skstgcl import AdaptiveSTGraphDetector
from skstgcl._saving import FORMAT
from skstgcl.datasets import make_cloud_metrics

data = make_cloud_metrics(3, n_test=120, anomaly_ratio=0.1, random_state=0)
train, test = (
    part.loc[:, (slice(None), ["cpu", "latency"])].round(2) for part in (data.train, data.test)
)
detector = AdaptiveSTGraphDetector(graph=data.graph, max_epochs=2, random_state=0).fit(train)
test.columns = detector.feature_names_in_
stem = Path(__file__).parent / f"format-{FORMAT}"
joblib.dump(detector, stem.with_suffix(".joblib"), compress=9)
test.assign(decision=detector.decision_function(test).round(6)).to_csv(stem.with_suffix(".csv"))

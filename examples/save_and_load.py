"""Save a fitted detector with joblib, or with skops where pickles may not be loaded."""

import tempfile
from pathlib import Path

import joblib
import numpy as np
import skops.io

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import make_cloud_metrics

data = make_cloud_metrics(8, random_state=0)
detector = AdaptiveSTGraphDetector(max_epochs=2, random_state=0).fit(data.train)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "detector.joblib")
    joblib.dump(detector, path, compress=3)
    print(f"{path.name}: {path.stat().st_size // 1024} KiB")
    from_joblib = joblib.load(path)
from_skops = skops.io.loads(skops.io.dumps(detector), trusted=["skstgcl.AdaptiveSTGraphDetector"])

for loaded in (from_joblib, from_skops):
    same = np.array_equal(loaded.score_samples(data.test), detector.score_samples(data.test))
    print("identical scores:", same)

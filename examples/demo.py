"""Simulate a system, fit the detector, and compare what it finds with the truth."""

import matplotlib.pyplot as plt
from sklearn.metrics import f1_score

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import make_cloud_metrics
from skstgcl.plotting import NodeHeatmapDisplay, ScoreTimelineDisplay

data = make_cloud_metrics(random_state=1)
detector = AdaptiveSTGraphDetector(graph=data.graph, random_state=0, verbose=1).fit(data.train)
incidents = detector.incidents(data.test)

print(f"\n{'simulated fault':<42}detected")
matched = set()
for fault in data.faults.itertuples():
    found = incidents[(incidents.start <= fault.end) & (incidents.end >= fault.start)]
    matched.update(found.index)
    truth = f"{fault.start:%H:%M}-{fault.end:%H:%M} {fault.kind} in {fault.culprit}"
    reports = [f"{i.start:%H:%M}-{i.end:%H:%M} blames {i.nodes[0]}" for i in found.itertuples()]
    print(f"{truth:<42}{'; '.join(reports) or 'missed'}")
print(f"false incidents: {len(incidents) - len(matched)}")
print(f"average precision, row by row: {detector.score(data.test, data.test_labels):.2f}")
print(f"F1, row by row: {f1_score(data.test_labels, detector.predict(data.test) == -1):.2f}")

figure, (top, bottom) = plt.subplots(2, figsize=(11, 6), sharex=True, layout="constrained")
ScoreTimelineDisplay.from_estimator(detector, data.test, ax=top)
NodeHeatmapDisplay.from_estimator(detector, data.test, max_nodes=15, ax=bottom)
figure.savefig("demo.png", dpi=100)
print("saved demo.png")

"""Draw the README's picture: a simulated day's scores above a heat map of the services."""

import matplotlib.pyplot as plt

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import make_cloud_metrics
from skstgcl.plotting import NodeHeatmapDisplay, ScoreTimelineDisplay

data = make_cloud_metrics(12, random_state=1)
detector = AdaptiveSTGraphDetector(random_state=0).fit(data.train)

figure, (top, bottom) = plt.subplots(2, figsize=(11, 5), sharex=True, layout="constrained")
ScoreTimelineDisplay.from_estimator(detector, data.test, ax=top)
NodeHeatmapDisplay.from_estimator(detector, data.test, ax=bottom)
figure.savefig("demo.png", dpi=100)
print(f"saved demo.png, with {len(detector.incidents(data.test))} incidents")

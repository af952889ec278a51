"""Replay a simulated outage minute by minute, and name the culprit."""

import pandas as pd

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import make_cloud_metrics

data = make_cloud_metrics(15, random_state=2)
detector = AdaptiveSTGraphDetector(graph=data.graph, random_state=0).fit(data.train)
outage = data.faults.query("kind == 'interruption'").iloc[0]
print(f"truth: {outage.culprit} is interrupted from {outage.start:%H:%M} to {outage.end:%H:%M}")

stream, margin = detector.stream(), pd.Timedelta("40min")
for time, row in data.test[outage.start - margin : outage.end + margin].iterrows():
    stream.update(row)
    for incident in stream.events:
        print(f"\n{time:%H:%M} {incident.urgency} {incident.status}; culprit: {incident.nodes[0]}")
        print(incident.summary)
        print(incident.explanation.details.head(3).to_string(float_format="{:.1f}".format))

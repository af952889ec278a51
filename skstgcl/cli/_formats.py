"""Scores as CSV and incidents as JSON lines, for other programs."""

import json
import re

import pandas as pd

from skstgcl import AdaptiveSTGraphDetector

# A spreadsheet may also begin a cell after a semicolon or a tab.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-+=@])")


def scores_as_csv(detector: AdaptiveSTGraphDetector, frame: pd.DataFrame) -> str:
    scores, nodes = detector.score_samples(frame), detector.node_scores(frame)
    leading = nodes.rename(columns=lambda name: _FORMULA.sub("'", str(name))).idxmin(axis=1)
    table = {
        "time": [time.isoformat() for time in frame.index],
        "score": scores + 0.0,  # and not -0
        "anomaly": (scores < detector.offset_).astype(int),
        "leading_service": leading.where(nodes.min(axis=1) < 0).to_numpy(),
    }
    return pd.DataFrame(table).to_csv(index=False, float_format="%.6g", lineterminator="\n")


def incidents_as_json(detector: AdaptiveSTGraphDetector, frame: pd.DataFrame) -> str:
    records = (
        {
            "start": incident.start.isoformat(),
            "end": incident.end.isoformat(),
            "severity": round(incident.severity, 4),
            "services": incident.nodes,
            "metrics": [{"service": node, "metric": metric} for node, metric in incident.metrics],
            "ongoing": incident.ongoing,
        }
        for incident in detector.incidents(frame).itertuples()
    )
    return "".join(json.dumps(record) + "\n" for record in records)

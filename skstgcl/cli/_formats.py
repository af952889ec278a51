"""Scores as CSV and incidents as JSON lines, for other programs."""

import json
import math
import re

import pandas as pd

from skstgcl import AdaptiveSTGraphDetector

# A spreadsheet may also begin a cell after a semicolon or a tab.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-+=@])")


def scores_as_csv(detector: AdaptiveSTGraphDetector, frame: pd.DataFrame) -> str:
    scores, leading = detector.score_samples(frame), detector.leading_nodes(frame)
    table = {
        "time": [time.isoformat() for time in frame.index],
        "score": scores + 0.0,  # and not -0
        "anomaly": (scores < detector.offset_).astype(int),
        "leading_service": ["" if n is None else _FORMULA.sub("'", str(n)) for n in leading],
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
            "ending": None if incident.ongoing else incident.ending,
            "changes": [
                change | {name: _rounded(change[name]) for name in ("observed", "expected")}
                for change in incident.changes
            ],
        }
        for incident in detector.incidents(frame).itertuples()
    )
    return "".join(json.dumps(record) + "\n" for record in records)


def _rounded(value: float) -> float | None:
    """JSON has no NaN, which is what a silent service shows."""
    return float(f"{value:.6g}") if math.isfinite(value) else None

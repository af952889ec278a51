"""An incident as JSON, for other programs."""

import json
import math
from typing import Any

from skstgcl.streaming import Incident


def incident_as_json(incident: Incident, **first: Any) -> str:
    """One line, which begins with the fields in ``first``."""
    record = first | {
        "start": incident.start.isoformat(),
        "end": incident.end.isoformat(),
        "urgency": incident.urgency,
        "summary": incident.summary,
        "seconds_left": None if incident.time_left is None else incident.time_left.total_seconds(),
        "severity": round(incident.severity, 4),
        "services": incident.nodes,
        "metrics": [{"service": node, "metric": metric} for node, metric in incident.metrics],
        "ongoing": incident.ending is None,
        "ending": incident.ending,
        "changes": [
            change | {name: _rounded(change[name]) for name in ("observed", "expected")}
            for change in incident.changes
        ],
    }
    return json.dumps(record) + "\n"


def _rounded(value: float) -> float | None:
    """JSON has no NaN, which is what a silent service shows."""
    return float(f"{value:.6g}") if math.isfinite(value) else None

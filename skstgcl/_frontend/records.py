"""An incident as JSON, for other programs."""

import json
import math
from typing import Any


def incident_as_json(incident: Any, **first: Any) -> str:
    """One line, from an ``Incident`` or a row of ``incidents``. ``first`` adds fields."""
    is_open = not isinstance(incident.ending, str)
    record = first | {
        "start": incident.start.isoformat(),
        "end": incident.end.isoformat(),
        "severity": round(incident.severity, 4),
        "services": incident.nodes,
        "metrics": [{"service": node, "metric": metric} for node, metric in incident.metrics],
        "ongoing": is_open,
        "ending": None if is_open else incident.ending,
        "changes": [
            change | {name: _rounded(change[name]) for name in ("observed", "expected")}
            for change in incident.changes
        ],
    }
    return json.dumps(record) + "\n"


def _rounded(value: float) -> float | None:
    """JSON has no NaN, which is what a silent service shows."""
    return float(f"{value:.6g}") if math.isfinite(value) else None

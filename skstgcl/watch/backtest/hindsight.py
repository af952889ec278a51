"""Verdicts reach a replay only once their incident is over, as they do a live watcher."""

import pandas as pd

from skstgcl.feedback import Feedback
from skstgcl.feedback._verdict import Verdict
from skstgcl.watch import verdicts
from skstgcl.watch.watcher import Watcher


def hand_over(feedback: Feedback, watcher: Watcher, row: pd.Timestamp) -> pd.Timestamp | None:
    """Give the watcher the verdicts that are due after ``row``. Return when the next one is."""
    config, everything = watcher.config, feedback._index.verdicts
    if not (watcher.state and everything):
        return None
    closing = (watcher.state.stream._tracker.cooldown + 1) * config.step

    def due(verdict: Verdict) -> pd.Timestamp:
        if (end := verdict.signature.end) is None:
            return row
        if end.tz is None:
            zone = config.reading.get("timezone", "UTC")
            end = end.tz_localize(zone, ambiguous=False, nonexistent="shift_forward")
        return (end.tz_convert("UTC") + closing).ceil(config.step)

    times = list(map(due, everything))
    given = [verdict for verdict, time in zip(everything, times, strict=True) if time <= row]
    if len(given) != len(watcher.state.stream.feedback or ()):
        Feedback._of(given, feedback._last_id).save(verdicts.path_in(config.state))
    return min((time for time in times if time > row), default=None)

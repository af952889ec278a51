"""Saved state of format 1, rewritten as that of the current format with no training data.

Format 1 describes each series on a linear scale, by its centre, profiles and spreads, and all of
them by their correlations. The baseline and the graph are converted from those, and the rest is
calibrated on noise that is drawn from them. The converters load only when a file needs them.
"""

__lazy_modules__ = ["skstgcl._migration.estimators", "skstgcl._migration.stream"]

from typing import Any

from skstgcl._migration.estimators import convert_detector, convert_grouped
from skstgcl._migration.stream import convert_stream

State = dict[str, Any]


def upgrade_detector(state: State) -> State:
    if state["format"] == 1:
        return convert_detector(state)
    return state


def upgrade_grouped(state: State) -> State:
    if state["format"] == 1:
        return convert_grouped(state)
    return state


def upgrade_stream(state: State) -> State:
    if state["format"] == 1:
        return convert_stream(state)
    return state

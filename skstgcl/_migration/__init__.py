"""Saved state of earlier formats, rewritten as that of the current one with no training data.

The converters load only when a file needs them.
"""

__lazy_modules__ = ["skstgcl._migration.estimators", "skstgcl._migration.streams"]

from typing import Any

from skstgcl import _saving
from skstgcl._migration.estimators import convert_detector, convert_grouped
from skstgcl._migration.streams import convert_stream

State = dict[str, Any]


def upgrade_detector(state: State) -> State:
    return convert_detector(state) if state["format"] < _saving.FORMAT else state


def upgrade_grouped(state: State) -> State:
    return convert_grouped(state) if state["format"] < _saving.FORMAT else state


def upgrade_stream(state: State) -> State:
    return convert_stream(state) if state["format"] < _saving.FORMAT else state

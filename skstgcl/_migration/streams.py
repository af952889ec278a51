"""The saved state of a stream."""

__lazy_modules__ = ["skstgcl._migration.format_1"]

from typing import Any

from skstgcl import _saving
from skstgcl._migration.format_1 import stream as format_1
from skstgcl._migration.format_2 import stream as format_2


def convert_stream(state: dict[str, Any]) -> dict[str, Any]:
    convert = format_1.convert_stream if state["format"] == 1 else format_2.convert_stream
    return state | _saving.stamp() | convert(state)

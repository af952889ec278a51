"""The saved state of detectors."""

__lazy_modules__ = ["skstgcl._migration.format_1", "skstgcl._migration.format_1.threshold"]

from typing import Any

import numpy as np

from skstgcl import _saving
from skstgcl._migration.format_1 import model as format_1
from skstgcl._migration.format_1.threshold import convert_offset
from skstgcl._migration.format_2 import model as format_2

_EARLIER_OFFSET = "_offset_as_saved"  # a group's detector opens first, and leaves this behind


def convert_detector(state: dict[str, Any]) -> dict[str, Any]:
    attributes, saved, model = dict(state["attributes"]), state["model"], None
    if state["format"] == 1:
        attributes = format_1.NEW_PARAMETERS | attributes
    if saved is not None:
        offset = attributes[_EARLIER_OFFSET] = attributes["offset_"]
        if state["format"] == 1:
            model = format_1.convert_model(saved, rate := attributes["false_alarm_rate"])
            attributes["offset_"] = convert_offset(offset, saved, model, rate)
        else:
            model = format_2.convert_model(saved)
            attributes["offset_"] = format_2.convert_offset(offset, model)
    return _saving.stamp() | {"attributes": attributes, "model": _saving.to_plain(model)}


def convert_grouped(state: dict[str, Any]) -> dict[str, Any]:
    if state["model"] is None:
        return state
    attributes = dict(state["attributes"])
    members = attributes["detectors_"].values()
    before = np.mean([getattr(member, _EARLIER_OFFSET) for member in members])
    now = np.mean([member.offset_ for member in members])
    attributes["offset_"] = float(now * (attributes["offset_"] / before if before else 1))
    return state | _saving.stamp() | {"attributes": attributes}

"""The saved state of detectors."""

from typing import Any

import numpy as np

from skstgcl import _saving
from skstgcl._migration.model import HIDDEN_CHANNELS, convert_model
from skstgcl._migration.threshold import convert_offset

_NEW_PARAMETERS = {
    "hidden_channels": HIDDEN_CHANNELS,
    "metric_kinds": "auto",
    "scale_to_zero": None,
}
_EARLIER_OFFSET = "_offset_in_format_1"  # a group's detector opens first, and leaves this behind


def convert_detector(state: dict[str, Any]) -> dict[str, Any]:
    attributes, saved, model = _NEW_PARAMETERS | state["attributes"], state["model"], None
    if saved is not None:
        model, offset = convert_model(saved), attributes["offset_"]
        attributes["offset_"] = convert_offset(offset, saved, model, attributes["false_alarm_rate"])
        attributes[_EARLIER_OFFSET] = offset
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

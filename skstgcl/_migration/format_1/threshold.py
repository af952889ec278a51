"""The threshold of a converted model."""

from typing import Any

from skstgcl._scoring.evidence import evidence_at
from skstgcl._scoring.model import Model


def convert_offset(offset: float, saved: dict[str, Any], model: Model) -> float:
    """An offset that the user or ``contamination`` set keeps its proportion to the automatic."""
    middle = model.threshold(0.1) / 3  # about the median evidence, which was 0 in format 1
    return -float(middle + (evidence_at(1) - middle) * -offset / saved["threshold"]["alarm"])

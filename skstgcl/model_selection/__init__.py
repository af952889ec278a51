"""Choosing a detector's parameters and its threshold from labels."""

from skstgcl.model_selection._scorers import anomaly_score, make_anomaly_scorer
from skstgcl.model_selection._spans import labels_from_spans
from skstgcl.model_selection._tuned import TunedThresholdDetector

__all__ = ["TunedThresholdDetector", "labels_from_spans", "make_anomaly_scorer"]

# Pickles name these by their module, which must stay valid when inner modules are renamed.
TunedThresholdDetector.__module__ = anomaly_score.__module__ = __name__

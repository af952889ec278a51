"""How a fitted outlier detector does on a case: row by row, with no point adjustment."""

from skstgcl.model_selection import anomaly_score

MEASURES = ["accuracy", "precision", "recall", "f1", "average_precision"]


def measure(detector, case):
    decision = detector.decision_function(case.test)
    measures = {name: anomaly_score(case.labels, decision, metric=name) for name in MEASURES}
    return measures | {"normal_flagged": (decision[(case.labels == 0).fillna(False)] < 0).mean()}

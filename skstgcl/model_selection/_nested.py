"""Reaching the detector inside fitted Pipelines and searches, and moving its threshold."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter


def unwrap(estimator: Any) -> tuple[list[Pipeline], Any]:
    """The transformers that rows pass, in order, and the detector that they reach."""
    if isinstance(estimator, FrozenEstimator):
        return unwrap(estimator.estimator)
    if isinstance(estimator, Pipeline):
        steps, detector = unwrap(estimator[-1])
        return ([estimator[:-1]] if len(estimator) > 1 else []) + steps, detector
    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_)
    return [], estimator


def reach(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The detector, and ``X`` as it sees it."""
    steps, detector = unwrap(estimator)
    for step in steps:
        X = step.transform(X)
    return detector, X


def exclude_parameter(estimator: Any) -> str | None:
    """The argument of an unfitted ``estimator``'s fit that reaches the detector's ``exclude``."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = exclude_parameter(last)
        return inner and f"{name}__{inner}"
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):  # a search
        return exclude_parameter(estimator.estimator)
    return "exclude" if has_fit_parameter(estimator, "exclude") else None


def set_offset(detector: Any, offset: float) -> None:
    """Groups all move by the same amount, which leaves their joint score as it was."""
    for group in getattr(detector, "detectors_", {}).values():
        group.offset_ += offset - detector.offset_
    detector.offset_ = offset

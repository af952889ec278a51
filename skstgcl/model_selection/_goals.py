"""From the scores of labelled rows to the threshold that meets a goal."""

import bisect
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin

from skstgcl._validation.clock import Clock
from skstgcl._validation.spans import rows_between
from skstgcl._validation.table import read_table
from skstgcl.model_selection._nested import reach, set_offset

BUDGET = "false_incidents_per_week"
_TARGETS = {
    "f1": None,
    "precision": "the precision to reach, in (0, 1]",
    "recall": "the recall to reach, in (0, 1]",
    BUDGET: "the number to allow, 0 or more",
}
_MOST_SCORER_CALLS = 200
_MOST_NORMAL_FLAGGED = 0.1
_WEEK = pd.Timedelta(weeks=1)


@dataclass(frozen=True)
class Fold:
    """Consecutive labelled rows, and a detector that is ours to change."""

    detector: Any
    X: Any
    scores: np.ndarray
    truth: np.ndarray
    is_judged: np.ndarray

    @classmethod
    def of(cls, fitted: Any, X: Any, labels: np.ndarray) -> Self:
        detector, seen = reach(fitted, X)
        if not (hasattr(detector, "score_samples") and hasattr(detector, "offset_")):
            raise ValueError(f"{detector!r} has no score_samples and offset_ to tune.")
        return cls(detector, seen, detector.score_samples(seen), labels == 1, ~np.isnan(labels))


def check_goal(scoring: Any, target: Any) -> None:
    if not (callable(scoring) or (isinstance(scoring, str) and scoring in _TARGETS)):
        raise ValueError(f"scoring must be one of {list(_TARGETS)} or a scorer, not {scoring!r}.")
    expected = None if callable(scoring) else _TARGETS[scoring]
    number = float(target) if isinstance(target, Real) else np.nan
    if expected is None and target is not None:
        raise ValueError(f"scoring={scoring!r} is made as high as it can be, and takes no target.")
    if expected and not (0 <= number < np.inf if scoring == BUDGET else 0 < number <= 1):
        raise ValueError(f"With scoring={scoring!r}, target must be {expected}, not {target!r}.")


def choose_offset(folds: Sequence[Fold], scoring: Any, target: Any) -> tuple[float, float]:
    """Return the threshold, and the value of ``scoring`` there."""
    scores = np.concatenate([fold.scores[fold.is_judged] for fold in folds])
    truth = np.concatenate([fold.truth[fold.is_judged] for fold in folds])
    if truth.all() or not (truth.any() or scoring == BUDGET):
        raise ValueError(
            f"Of the {len(truth)} labelled rows to tune on, {truth.sum()} are anomalous, but both "
            "kinds are needed. Check that the labels or spans fall in X, and in cv's test folds."
        )
    if scoring == BUDGET:
        return _within_budget(folds, np.sort(scores[~truth]), target)

    levels, rank = np.unique(scores, return_inverse=True)
    # Halfway to the next score leaves new rows the most room on both sides.
    halfway = (levels + np.append(levels[1:], levels[-1])) / 2
    offsets = np.maximum(halfway, np.nextafter(levels, np.inf))
    n_flagged, n_found = np.bincount(rank).cumsum(), np.bincount(rank, truth).cumsum()
    precision, recall = n_found / n_flagged, n_found / truth.sum()
    if callable(scoring):
        # A threshold gains nothing by passing normal rows alone.
        useful = offsets[np.unique(rank[truth])]
        return _best_for_scorer(scoring, useful, scores, truth)
    if scoring == "f1":
        measure = 2 * n_found / (n_flagged + truth.sum())
        best = measure.argmax()
    elif scoring == "recall":
        measure, best = recall, np.where(recall >= target, precision, -1).argmax()
    elif precision.max() >= target:
        measure, best = precision, np.where(precision >= target, recall, -1).argmax()
    else:
        measure, best = precision, np.where(precision == precision.max(), recall, -1).argmax()
        _warn(f"No threshold reaches a precision of {target}. The best is {precision[best]:.3g}.")
    return float(offsets[best]), float(measure[best])


class _GivenDecisions(OutlierMixin, BaseEstimator):
    """Lets a scorer judge a threshold without scoring the rows again."""

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return X

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.where(X < 0, -1, 1)


def _best_for_scorer(
    scorer: Callable[..., float], offsets: np.ndarray, scores: np.ndarray, truth: np.ndarray
) -> tuple[float, float]:
    offsets = np.append(offsets[:: -(-len(offsets) // _MOST_SCORER_CALLS)], scores.min())
    labels = np.where(truth, -1, 1)
    values = np.array([scorer(_GivenDecisions(), scores - offset, labels) for offset in offsets])
    if np.allclose(values, values[0]):
        raise ValueError(f"{scorer!r} gives every threshold the same score. Use 'f1'.")
    return float(offsets[np.nanargmax(values)]), float(np.nanmax(values))


def _within_budget(folds: Sequence[Fold], normal: np.ndarray, target: float) -> tuple[float, float]:
    """Flag more and more of the sorted ``normal`` scores, until the budget is spent.

    The search starts from the strict end: at the loose one, all rows join in one long incident.
    """
    if not hasattr(folds[0].detector, "incidents"):
        raise ValueError(f"scoring={BUDGET!r} needs a detector with an incidents method.")
    indexes = [read_table(fold.X).index for fold in folds]
    clock = Clock.learn(max(indexes, key=len))
    n_weeks = sum(fold.is_judged.sum() for fold in folds) / max(clock.rows_in(_WEEK), 1)
    if 0 < target * n_weeks < 1:
        _warn(
            f"The labelled rows cover {7 * n_weeks:.3g} days, too few to measure {target} false "
            "incidents a week. The threshold gives none on them, and may give more on new rows."
        )

    def weekly(n_flagged: int) -> float:
        counts = (
            _false_incidents(fold, index, normal[n_flagged])
            for fold, index in zip(folds, indexes, strict=True)
        )
        return sum(counts) / n_weeks

    most, n_flagged = int(_MOST_NORMAL_FLAGGED * len(normal)), 0
    while (trial := min(2 * n_flagged + 1, most)) > n_flagged and weekly(trial) <= target:
        n_flagged = trial
    n_flagged += bisect.bisect_right(range(n_flagged + 1, trial), target, key=weekly)
    return float(normal[n_flagged]), float(weekly(n_flagged))


def _false_incidents(fold: Fold, index: pd.Index, offset: float) -> int:
    set_offset(fold.detector, offset)
    found = fold.detector.incidents(fold.X)
    spans = (rows_between(index, *edges) for edges in zip(found.start, found.end, strict=True))
    return sum(1 for rows in spans if fold.is_judged[rows].any() and not fold.truth[rows].any())


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=4)

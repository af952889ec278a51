"""The meta-estimator that takes a detector's threshold from labels."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, MetaEstimatorMixin, OutlierMixin, clone
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_consistent_length, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skstgcl._labels import read_labels
from skstgcl._validation.spans import excluded_rows
from skstgcl._validation.table import read_table
from skstgcl.model_selection._goals import Fold, check_goal, choose_offset
from skstgcl.model_selection._nested import exclude_parameter, reach, set_offset, unwrap
from skstgcl.model_selection._scorers import anomaly_score
from skstgcl.model_selection._spans import is_spans, labels_from_spans

_NOT_FITTED = (
    "cv='prefit' needs a fitted detector. To keep it fitted in a search or a clone, wrap it in "
    "sklearn.frozen.FrozenEstimator."
)
_METHODS_OF_ROWS = {
    "adjacency",
    "explain",
    "incidents",
    "why_no_page",
    "leading_nodes",
    "node_scores",
    "observed_and_expected",
}


def _detector_has(method: str) -> Callable[[Any], bool]:
    """For methods that cannot pass rows through a Pipeline's earlier steps."""

    def check(tuned: "TunedThresholdDetector") -> bool:
        steps, detector = tuned._unwrapped()
        if steps:
            raise AttributeError(f"Call {method} on detector_[-1], with transformed rows.")
        return hasattr(detector, method)

    return check


class TunedThresholdDetector(MetaEstimatorMixin, OutlierMixin, BaseEstimator):
    """A detector whose threshold is chosen from labelled incidents.

    It has the detector's methods and fitted attributes, such as ``incidents``, ``explain`` and
    ``nodes_``, and all of them follow the tuned threshold.

    Parameters
    ----------
    detector : estimator
        An outlier detector with ``score_samples`` and ``offset_``, or a Pipeline or a search that
        ends in one. It is never changed.
    scoring : {"f1", "precision", "recall", "false_incidents_per_week"} or scorer, default="f1"
        "f1", or a scorer from ``make_anomaly_scorer``, is made as high as it can be. "precision"
        and "recall" must reach ``target``, with the other as high as it can be.
        "false_incidents_per_week" flags as much as it can without passing ``target``.
    cv : int, float, splitter, iterable or "prefit", default=3
        Where the scores to tune on come from. An int is that many blocks of consecutive rows, each
        scored by a fit on the others, and a float is the share of the last rows to score. The
        detector is then fitted on all rows. "prefit" takes a fitted detector as it is, so ``X``
        should be rows that it was not fitted on.
    target : float, optional
        The least precision or recall, or the most false incidents in a week.

    Attributes
    ----------
    detector_ : estimator
        The fitted detector. It holds the tuned threshold, and can be used or saved by itself.
    offset_ : float
        ``decision_function(X)`` is ``score_samples(X) - offset_``.
    best_score_ : float
        The value of ``scoring`` on the rows that were tuned on.

    References
    ----------
    1. V. S. Sheng and C. X. Ling. "Thresholding for Making Classifiers Cost-Sensitive".
       AAAI, 2006. It likewise chooses a threshold on cross-validated scores.

    Examples
    --------
    >>> from skstgcl import AdaptiveSTGraphDetector
    >>> from skstgcl.datasets import make_cloud_metrics
    >>> from skstgcl.model_selection import TunedThresholdDetector
    >>> data = make_cloud_metrics(4, train_anomaly_ratio=0.05, random_state=0)
    >>> detector = AdaptiveSTGraphDetector(max_epochs=1, random_state=0)
    >>> tuned = TunedThresholdDetector(detector, scoring="recall", target=0.8)
    >>> tuned.fit(data.train, data.train_labels).best_score_ >= 0.8
    True
    >>> incidents = tuned.incidents(data.test)  # at the tuned threshold
    """

    def __init__(
        self, detector: Any, scoring: Any = "f1", cv: Any = 3, *, target: float | None = None
    ) -> None:
        self.detector = detector
        self.scoring = scoring
        self.cv = cv
        self.target = target

    def fit(self, X: Any, y: Any = None, *, exclude: Any = None) -> Self:
        """Fit the detector, unless ``cv="prefit"``, and choose its threshold.

        ``y`` is one label for each row, as for the detector's ``score``, or a frame of incidents
        with ``start`` and ``end`` columns (inclusive). The detector does not learn from the
        anomalous rows, nor from those in ``exclude``.
        """
        check_goal(self.scoring, self.target)
        labels = _read_y(y, X)
        if isinstance(self.cv, str) and self.cv == "prefit":
            if exclude is not None:
                raise ValueError("cv='prefit' fits nothing to exclude from. Label the rows NaN.")
            check_is_fitted(self.detector, msg=_NOT_FITTED)
            fitted = copy.deepcopy(self.detector)
            offset, score = choose_offset([Fold.of(fitted, X, labels)], self.scoring, self.target)
        else:
            fit_on = self._fitter(X, labels, exclude)
            folds = [
                Fold.of(fit_on(train), _take(X, test), labels[test])
                for train, test in _splits(self.cv, X, labels)
            ]
            offset, score = choose_offset(folds, self.scoring, self.target)
            fitted = fit_on(slice(None))
        set_offset(unwrap(fitted)[1], offset)
        self.detector_, self.best_score_ = fitted, score
        return self

    def fit_predict(self, X: Any, y: Any = None, **options: Any) -> np.ndarray:
        """``fit(X, y).predict(X)``."""
        return self.fit(X, y, **options).predict(X)

    @available_if(_detector_has("partial_fit"))
    def partial_fit(self, X: Any, y: Any = None, *, exclude: Any = None) -> Self:
        """Continue the detector's training, and keep the tuned threshold.

        The rows that ``y`` marks, if it is given, are left out. A first call is a ``fit``.
        """
        if not hasattr(self, "detector_"):
            return self.fit(X, y, exclude=exclude)
        detector, offset = self._innermost(), self.offset_
        excluded = excluded_rows(exclude, read_table(X).index)
        if y is not None:
            excluded = excluded | (_read_y(y, X) == 1)
        set_offset(detector.partial_fit(X, exclude=excluded), offset)
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """The detector's scores. Higher is more normal."""
        return self._call("score_samples", X)

    def decision_function(self, X: Any) -> np.ndarray:
        """``score_samples(X) - offset_``: negative for anomalous rows."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """+1 for each normal row and -1 for each anomalous one."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """F1 of the anomalous class at the tuned threshold. ``y`` is as for ``fit``."""
        labels, decision = _read_y(y, X), self.decision_function(X)
        return anomaly_score(labels, decision, metric="f1", sample_weight=sample_weight)

    @available_if(_detector_has("stream"))
    def stream(self, **options: Any) -> Any:
        """The detector's stream, with the tuned threshold."""
        return self._innermost().stream(**options)

    @property
    def offset_(self) -> float:
        return self._innermost().offset_

    @offset_.setter
    def offset_(self, offset: float) -> None:
        set_offset(self._innermost(), offset)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS_OF_ROWS and hasattr(self._unwrapped()[1], name):
            return partial(self._call, name)
        # The report reads the model's clock.
        is_fitted_attribute = name == "_model" or (name.endswith("_") and not name.startswith("_"))
        if is_fitted_attribute and "detector_" in vars(self):
            owner = self.detector_ if hasattr(self.detector_, name) else self._innermost()
            return getattr(owner, name)
        return object.__getattribute__(self, name)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.detector).input_tags
        tags.target_tags.required = True
        return tags

    def _fitter(self, X: Any, labels: np.ndarray, exclude: Any) -> Callable[[Any], Any]:
        """A function that fits a clone on some of the rows."""
        parameter, excluded = exclude_parameter(self.detector), labels == 1
        if exclude is not None:
            if parameter is None:
                raise ValueError(f"The fit of {self.detector!r} takes no exclude.")
            excluded |= excluded_rows(exclude, read_table(X).index)

        def fit_on(rows: Any) -> Any:
            options = {parameter: excluded[rows]} if parameter else {}
            with config_context(enable_metadata_routing=False):  # the parameter names its step
                return clone(self.detector).fit(_take(X, rows), labels[rows], **options)

        return fit_on

    def _unwrapped(self) -> tuple[list[Any], Any]:
        return unwrap(getattr(self, "detector_", self.detector))

    def _innermost(self) -> Any:
        check_is_fitted(self)
        return self._unwrapped()[1]

    def _call(self, method: str, X: Any, *args: Any, **options: Any) -> Any:
        check_is_fitted(self)
        detector, seen = reach(self.detector_, X)
        return getattr(detector, method)(seen, *args, **options)


def _take(X: Any, rows: np.ndarray | slice) -> Any:
    return getattr(X, "iloc", X)[rows] if hasattr(X, "shape") else np.asarray(X)[rows]


def _read_y(y: Any, X: Any) -> np.ndarray:
    """1 for an anomalous row, 0 for a normal one, and NaN for one that is not judged."""
    if y is None:
        raise ValueError(
            "TunedThresholdDetector requires y to be passed, but the target y is None. Pass a "
            "label for each row, or a frame of incidents with 'start' and 'end' columns."
        )
    labels = labels_from_spans(y, X) if is_spans(y) else y
    check_consistent_length(X, labels)
    truth, is_judged = read_labels(labels)
    return np.where(is_judged, truth, np.nan)


def _splits(cv: Any, X: Any, labels: np.ndarray) -> Iterator[tuple[np.ndarray, slice]]:
    if isinstance(cv, float | np.floating) and 0 < cv < 1:
        cv = [np.split(np.arange(len(labels)), [-max(1, round(cv * len(labels)))])]
    elif isinstance(cv, str | float):
        raise ValueError(
            f"cv must be a number of folds, a share in (0, 1), a splitter or 'prefit', not {cv!r}."
        )
    for train, test in check_cv(cv).split(X, labels):
        if (np.diff(test) != 1).any():
            raise ValueError(
                "cv must give test folds of consecutive rows, since a score depends on the rows "
                "before it. Use an int or TimeSeriesSplit, and do not shuffle."
            )
        yield np.sort(train), slice(int(test[0]), int(test[-1]) + 1)

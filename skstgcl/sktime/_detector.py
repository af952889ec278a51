"""The detector behind sktime's detection interface."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sktime.detection.base import BaseDetector

from skstgcl.detector import AdaptiveSTGraphDetector

_ROWS_TO_CONTINUE = 200  # what partial_fit needs, unless the fits so far had fewer


class SktimeDetector(BaseDetector):
    """Use the detector wherever sktime expects one. Scores are higher where more anomalous.

    ``predict`` and ``predict_points`` give the positions of flagged rows, ``predict_scores`` the
    scores of those rows, ``transform_scores`` those of all rows, and ``predict_segments`` the
    incidents, both pages and notices, as left-closed intervals of positions. ``update`` takes any
    number of rows, and calls ``partial_fit`` whenever it has gathered as many as that needs.

    Parameters
    ----------
    detector : AdaptiveSTGraphDetector, optional
        A clone is fitted. By default, one with ``random_state=0``.

    Attributes
    ----------
    detector_ : AdaptiveSTGraphDetector
        The fitted clone, for ``explain`` and the rest.

    See Also
    --------
    SktimeTransformer : The other direction, an sktime transformer in a scikit-learn Pipeline.

    Examples
    --------
    >>> from skstgcl.datasets import make_cloud_metrics
    >>> from skstgcl.sktime import SktimeDetector
    >>> data = make_cloud_metrics(3, n_train=100, n_test=50, random_state=0)
    >>> SktimeDetector().fit(data.train).transform_scores(data.test).shape
    (50, 1)
    """

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "skstgcl developers",
        "maintainers": "skstgcl developers",
        "task": "anomaly_detection",
        "learning_type": "unsupervised",
        "capability:multivariate": True,
        "capability:missing_values": True,
        "capability:update": True,
    }

    _pending: pd.DataFrame | None = None
    _n_rows_seen = _ROWS_TO_CONTINUE

    def __init__(self, detector: AdaptiveSTGraphDetector | None = None) -> None:
        self.detector = detector
        super().__init__()

    def _fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        default = AdaptiveSTGraphDetector(random_state=0)
        self.detector_ = clone(default if self.detector is None else self.detector).fit(X)
        self._pending, self._n_rows_seen = None, len(X)
        self._X = X  # sktime keeps X as it came, and its update can only join a frame to a frame
        return self

    def _update(self, X: pd.DataFrame, y: Any = None) -> Self:
        rows = X if self._pending is None else _joined(self._pending, X)
        n_with_data = np.isfinite(rows.astype(float)).any(axis=1).sum()
        if n_with_data < min(_ROWS_TO_CONTINUE, self._n_rows_seen):
            self._pending = rows.copy()
        else:
            self.detector_.partial_fit(rows)
            self._pending, self._n_rows_seen = None, max(len(rows), self._n_rows_seen)
        return self

    def _predict(self, X: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"ilocs": np.flatnonzero(self.detector_.predict(X) == -1)})

    def _predict_points(self, X: Any) -> pd.DataFrame:
        return self._predict(self._check_X(X))  # sktime does not convert X on this path

    def _predict_scores(self, X: pd.DataFrame) -> pd.DataFrame:
        scores = self.detector_.score_samples(X)
        return pd.DataFrame({"scores": -scores[scores < self.detector_.offset_]})

    def _transform_scores(self, X: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"scores": -self.detector_.score_samples(X)}, index=X.index)

    def _predict_segments(self, X: pd.DataFrame) -> pd.DataFrame:
        incidents = self.detector_.incidents(X)
        index = X.index.to_timestamp() if isinstance(X.index, pd.PeriodIndex) else X.index
        first, last = (index.get_indexer(incidents[edge]) for edge in ("start", "end"))
        return pd.DataFrame({"ilocs": pd.IntervalIndex.from_arrays(first, last + 1, closed="left")})

    def predict_segments(self, X: Any) -> pd.DataFrame:
        """The incidents. The inherited method would cut the whole series at each flagged row."""
        self.check_is_fitted()
        return self._predict_segments(self._check_X(X))

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Parameters for sktime's ``check_estimator``."""
        plain = AdaptiveSTGraphDetector(max_epochs=1, random_state=0)
        other = clone(plain).set_params(window_length=4, n_heads=2, contamination=0.1)
        return [{"detector": plain}, {"detector": other}]


def _joined(earlier: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    """A row that comes again replaces its first copy. Each array, though, counts from 0."""
    if later.index.dtype.kind in "iu" and later.index[0] == 0:
        return pd.concat([earlier, later], ignore_index=True)
    rows = pd.concat([earlier, later])
    return rows[~rows.index.duplicated(keep="last")].sort_index()

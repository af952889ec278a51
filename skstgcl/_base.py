"""What the detector and the grouped detector share: scikit-learn's conventions, and saving."""

__lazy_modules__ = ["skstgcl.model_selection"]

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skstgcl import _migration, _saving
from skstgcl.model_selection import anomaly_score


class PanelDetector(OutlierMixin, BaseEstimator, ABC):
    """A fit sets ``offset_``, and ``_model``: a ``_fitted_type`` dataclass with a ``schema``."""

    _fitted_type: ClassVar[type]
    _upgraded = staticmethod(_migration.upgrade_detector)
    _model: Any
    offset_: float

    @abstractmethod
    def score_samples(self, X: Any) -> np.ndarray: ...

    @abstractmethod
    def _score_without_labels(self, X: Any, sample_weight: Any) -> float: ...

    def decision_function(self, X: Any) -> np.ndarray:
        """``score_samples(X) - offset_``: negative for anomalous rows."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """+1 for each normal row and -1 for each anomalous one."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Average precision of the anomalous class; higher is a better detector.

        With ``y``, -1 marks the anomalies if it occurs, and otherwise any non-zero value does.
        Labels of one class give 0. Without ``y``, seeded faults are injected into ``X``.
        """
        if y is None:
            return self._score_without_labels(X, sample_weight)
        decision = self.decision_function(X)
        return anomaly_score(y, decision, metric="average_precision", sample_weight=sample_weight)

    @property
    def nodes_(self) -> pd.Index:
        check_is_fitted(self)
        return self._model.schema.node_order()[0]

    @property
    def n_features_in_(self) -> int:
        check_is_fitted(self)
        return len(self._model.schema.column_series)

    @property
    def feature_names_in_(self) -> np.ndarray:
        check_is_fitted(self)
        if not self._model.schema.labels:
            raise AttributeError("feature_names_in_ exists only after a fit on a frame.")
        return np.array(self._model.schema.labels, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: _saving.pack_parameter(value) for name, value in vars(self).items()}
        model = _saving.to_plain(attributes.pop("_model", None))
        return _saving.stamp() | {"attributes": attributes, "model": model}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _saving.check_format(state)
        state = self._upgraded(state)
        for name, value in state["attributes"].items():
            setattr(self, name, _saving.unpack_parameter(value))
        if state["model"] is not None:
            self._model = _saving.from_plain(self._fitted_type, state["model"])

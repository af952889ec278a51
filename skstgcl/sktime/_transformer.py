"""An sktime transformer as a step of a scikit-learn Pipeline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from sktime.transformations.base import BaseTransformer
from sktime.transformations.lag import Lag
from sktime.transformations.segment import SlidingWindowSegmenter
from sktime.transformations.summarize import WindowSummarizer

from skstgcl._validation.columns import SEGMENTER_REFUSAL
from skstgcl._validation.names import flat_label
from skstgcl._validation.table import list_some, read_table

_FAR_APART = 10**9


class SktimeTransformer(TransformerMixin, BaseEstimator):
    """Use an sktime transformer, such as ``Lag`` or ``WindowSummarizer``, in a Pipeline.

    The output is a frame with exactly the rows and index of the input, and no training value
    reaches it. Lags count rows, so jittered timestamps do no harm. ``(service, metric)`` columns
    are handed on as ``service__metric``, and an array's as ``x0``, ``x1`` and so on.

    Parameters
    ----------
    transformer : sktime transformer
        A clone is fitted. Grid search its parameters as ``transformer__lags``.

    Attributes
    ----------
    transformer_ : sktime transformer
        The fitted clone.
    """

    def __init__(self, transformer: BaseTransformer) -> None:
        self.transformer = transformer

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a clone of the transformer. ``y`` is ignored."""
        parts = [self.transformer, *self.transformer.get_params(deep=True).values()]
        if any(isinstance(part, SlidingWindowSegmenter) for part in parts):
            raise ValueError(SEGMENTER_REFUSAL)
        if any(isinstance(part, WindowSummarizer) and part.truncate == "bfill" for part in parts):
            raise ValueError("truncate='bfill' fills rows from later ones. Use truncate=None.")
        frame = whole = _flat_frame(X)
        self._remembers_rows = any(isinstance(part, Lag | WindowSummarizer) for part in parts)
        if self._remembers_rows:
            # These join new rows to the training rows and look back. Numbering the training
            # rows after all others puts them out of reach.
            frame = frame.set_axis(pd.RangeIndex(_FAR_APART, _FAR_APART + len(frame)))
        if isinstance(self.transformer, Lag | WindowSummarizer):
            frame = frame.iloc[:1].copy()  # they learn nothing, and would keep every row
        self.transformer_ = self.transformer.clone().fit(frame)
        self.n_features_in_ = frame.shape[1]
        self._columns = list(frame.columns)
        self._names_out = list(self._transform(whole.iloc[:100]).columns)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Transform ``X`` from its own rows alone."""
        check_is_fitted(self)
        return self._transform(_flat_frame(X))

    def _transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        if different := sorted(set(frame.columns) ^ set(self._columns)):
            raise ValueError(f"X and the training data differ in columns {list_some(different)}.")
        inner = frame[self._columns]
        if self._remembers_rows:
            inner = inner.reset_index(drop=True)
        output = self.transformer_.transform(inner).reindex(inner.index)
        return output.set_axis(frame.index).set_axis(list(map(flat_label, output.columns)), axis=1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The output's column names."""
        check_is_fitted(self)
        return np.array(self._names_out, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _flat_frame(X: Any) -> pd.DataFrame:
    table = read_table(X)
    width = table.values.shape[1]
    if table.columns is not None:
        names = [flat_label(label) for label in table.columns]
    elif table.n_nodes:
        names = [flat_label(divmod(column, width // table.n_nodes)) for column in range(width)]
    else:
        names = [f"x{column}" for column in range(width)]
    return pd.DataFrame(table.values, table.index, names)

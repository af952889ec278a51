"""The one reading of users' labels."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, column_or_1d


def read_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return which rows are anomalous, and which have a label at all.

    If -1 occurs it marks the anomalies, as in scikit-learn; otherwise any non-zero value does.
    """
    try:
        labels = pd.Series(column_or_1d(np.asarray(y))).astype("Float64").to_numpy(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Labels must be one column of 0/1, booleans, or 1/-1 with -1 for anomalies: {error}"
        ) from error
    is_judged = ~np.isnan(labels)
    return (labels == -1 if (labels == -1).any() else is_judged & (labels != 0)), is_judged


def judged_rows(
    y: Any, output: Any, sample_weight: Any = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The truth, a detector's output and the weights, for the rows that have a label."""
    check_consistent_length(y, output, sample_weight)
    truth, is_judged = read_labels(y)
    weight = None if sample_weight is None else np.asarray(sample_weight)[is_judged]
    return truth[is_judged], np.asarray(output)[is_judged], weight

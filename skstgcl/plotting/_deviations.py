"""Observed against expected values."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skstgcl._validation.spans import require_rows
from skstgcl.detector import AdaptiveSTGraphDetector
from skstgcl.plotting import _canvas

_LEAST_CONTEXT = 60


class DeviationDisplay:
    """Observed against expected values, for the metrics most to blame for a span.

    Drawing sets ``axes_``, one for each metric, and ``figure_``.
    """

    def __init__(
        self, *, observed: pd.DataFrame, expected: pd.DataFrame, span: tuple[Any, Any]
    ) -> None:
        self.observed = observed
        self.expected = expected
        self.span = span

    @classmethod
    def from_estimator(
        cls,
        detector: AdaptiveSTGraphDetector,
        X: Any,
        start: Any = None,
        end: Any = None,
        *,
        n_metrics: int = 4,
        axes: Any = None,
    ) -> Self:
        """Draw the ``n_metrics`` that ``explain(X, start, end)`` blames most."""
        leading = detector.explain(X, start, end).metrics.index[:n_metrics]
        observed, expected = detector.observed_and_expected(X)
        rows = require_rows(observed.index, start, end)
        context = max(_LEAST_CONTEXT, rows.stop - rows.start)
        shown = slice(max(rows.start - context, 0), rows.stop + context // 2)
        return cls(
            observed=observed[leading].iloc[shown],
            expected=expected[leading].iloc[shown],
            span=(observed.index[rows.start], observed.index[rows.stop - 1]),
        ).plot(axes)

    def plot(self, axes: Any = None) -> Self:
        """Draw again, on the given axes or in a new figure."""
        n_metrics = self.observed.shape[1]
        if axes is None:
            size = (9, 0.8 + 1.5 * n_metrics)
            _, axes = _canvas.pyplot().subplots(
                n_metrics, sharex=True, figsize=size, layout="constrained"
            )
        axes = np.ravel(axes)
        observed, expected = map(_canvas.broken_at_gaps, (self.observed, self.expected))
        nodes, metrics = (_canvas.short_names(level, 48) for level in observed.columns.levels)
        for ax, name in zip(axes, observed.columns, strict=True):
            ax.plot(observed.index, observed[name], color=_canvas.DATA, lw=1, label="observed")
            ax.plot(expected.index, expected[name], "--", color=_canvas.MUTED, label="expected")
            ax.axvspan(*self.span, color=_canvas.ALARM, alpha=0.12)
            ax.set_title(f"{nodes[name[0]]} · {metrics[name[1]]}", fontsize=9)
            ax.margins(x=0)
        axes[0].legend(loc="best", ncols=2, fontsize=8)
        _canvas.label_time_axis(axes[-1], observed.index)
        self.axes_, self.figure_ = axes, axes[0].figure
        return self

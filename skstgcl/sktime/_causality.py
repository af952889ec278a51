"""Running an sktime transformer so that each row depends only on the rows of X up to it.

No tag tells whether a transformer looks ahead or reaches back into its training rows, so it is
tried on made-up rows.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sktime.transformations.base import BaseTransformer
from sktime.transformations.lag import Lag
from sktime.transformations.summarize import WindowSummarizer

_FAR_APART = 10**9
_PROBE_ROWS = (64, 512)
_LEADING_GAP = 12
_NEXT_ROWS = 16
_ODD_SHIFT = 499_999_993  # a prime, and large enough to show a trend
_REMEDY = (
    "Scores must not look ahead. Use Lag with lags of 0 or more, trailing windows without "
    "truncate='bfill', and Imputer(method='ffill') as a step of its own, or no imputer at all."
)


class Fitted(NamedTuple):
    transformer: BaseTransformer
    counts_rows: bool  # it sees row numbers, and not X's index
    keeps_leading_gaps: bool  # it would fill a series' first missing cells from later ones

    @classmethod
    def on(cls, template: BaseTransformer, frame: pd.DataFrame, counts_rows: bool) -> Fitted:
        if counts_rows:
            # Many transformers join new rows to the training rows and look back. Numbering the
            # training rows after all others puts them out of reach.
            frame = _numbered(frame, _FAR_APART)
        if isinstance(template, Lag | WindowSummarizer):
            frame = frame.iloc[:1].copy()  # they learn nothing, and would keep every row
        return cls(template.clone().fit(frame), counts_rows, False)

    def transform(self, frame: pd.DataFrame, first_number: int = 0) -> pd.DataFrame:
        inner = _numbered(frame, first_number) if self.counts_rows else frame
        output = self.transformer.transform(inner).reindex(inner.index).set_axis(frame.index)
        if self.keeps_leading_gaps:
            is_leading = ~frame.notna().cummax()
            output = output.mask(is_leading.reindex(columns=output.columns, fill_value=False))
        return output


def fit_causally(template: BaseTransformer, frame: pd.DataFrame) -> Fitted:
    probe = _made_up_sequel(frame)
    fitted = _fit_on_row_numbers(template, frame, probe) or Fitted.on(template, frame, False)
    with warnings.catch_warnings(action="ignore"):
        if not fitted.counts_rows and _drops_all_rows(fitted, probe):
            raise ValueError(f"{template!r} does not give a row for each time step. {_REMEDY}")
        if _looks_ahead(fitted, probe):
            fitted = fitted._replace(keeps_leading_gaps=True)
            if _looks_ahead(fitted, probe):
                raise ValueError(f"{template!r} takes values from later rows. {_REMEDY}")
        if _reaches_back(template, fitted, frame, probe):
            raise ValueError(
                f"{template!r} carries its last training rows into the first rows of X. Give each "
                "of its parts a SktimeTransformer of its own."
            )
    return fitted


def _fit_on_row_numbers(
    template: BaseTransformer, frame: pd.DataFrame, probe: pd.DataFrame
) -> Fitted | None:
    """None if it needs more of the index than its order, as a trend or a calendar does."""
    try:
        fitted = Fitted.on(template, frame, True)
    except Exception:  # if the index is not the cause, the fit on the real one fails too
        return None
    with warnings.catch_warnings(action="ignore"):
        for rows in (_troubled(probe), probe):
            if (output := _try(fitted, rows)) is not None:
                return None if _differ(output, _try(fitted, rows, _ODD_SHIFT)) else fitted
    return None


def _drops_all_rows(fitted: Fitted, probe: pd.DataFrame) -> bool:
    output = _try(fitted, probe)
    return output is not None and bool(output.isna().all(axis=None))


def _looks_ahead(fitted: Fitted, probe: pd.DataFrame) -> bool:
    """Whether the output for the first rows changes when the later ones are cut off."""
    gap, spike = _places(probe)
    for rows in (_troubled(probe), probe):
        if (whole := _try(fitted, rows)) is not None:
            heads = (_try(fitted, rows.iloc[:cut]) for cut in (_LEADING_GAP - 1, gap, spike + 1))
            if any(head is not None and _differ(head, whole.iloc[: len(head)]) for head in heads):
                return True
    return False


def _reaches_back(
    template: BaseTransformer, fitted: Fitted, frame: pd.DataFrame, probe: pd.DataFrame
) -> bool:
    """Whether the last training row tells on the next rows only. What is learned tells on all."""
    changed = frame.copy()
    changed.iloc[-1] = probe.iloc[-1].to_numpy(frame.dtypes.iloc[0])
    other = Fitted.on(template, changed, fitted.counts_rows)
    ours, theirs = _try(fitted, probe), _try(other, probe)
    if ours is None or theirs is None or not ours.columns.equals(theirs.columns):
        return False
    early, late = np.split(_distances(ours, theirs), [_NEXT_ROWS])
    return bool((early.max(axis=0) > 100 * late.max(axis=0)).any())


def _made_up_sequel(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows that follow the training rows, drawn from them and made to differ from one another."""
    n_rows, rng = int(np.clip(len(frame), *_PROBE_ROWS)), np.random.default_rng(0)
    values = frame.to_numpy(float)[rng.integers(len(frame), size=n_rows)]
    values = np.where(np.isfinite(values) & (values != 0), values, 0.5)
    numbers = np.arange(1, n_rows + 1)
    if frame.index.dtype.kind in "Miu" and len(frame) > 1:
        numbers = frame.index[-1] + numbers * (frame.index[-1] - frame.index[-2])
    index = pd.Index(numbers)
    if getattr(frame.index, "freq", None) is not None:
        index = pd.date_range(frame.index[-1], periods=n_rows + 1, freq=frame.index.freq)[1:]
    return pd.DataFrame(values * rng.uniform(0.9, 1, values.shape), index, frame.columns)


def _troubled(probe: pd.DataFrame) -> pd.DataFrame:
    """With the gaps and the spike that imputers and outlier filters act on."""
    (gap, spike), rows = _places(probe), probe.copy()
    rows.iloc[:_LEADING_GAP] = rows.iloc[gap - 4 : gap + 1] = np.nan
    rows.iloc[spike] *= 50
    return rows


def _places(probe: pd.DataFrame) -> tuple[int, int]:
    return len(probe) // 2 + 1, 3 * len(probe) // 4 + 1


def _try(fitted: Fitted, rows: pd.DataFrame, first_number: int = 0) -> pd.DataFrame | None:
    """None for rows that it refuses, since a transformer may need more rows, or whole ones."""
    try:
        return fitted.transform(rows, first_number)
    except Exception:
        return None


def _differ(ours: pd.DataFrame, theirs: pd.DataFrame | None) -> bool:
    if theirs is None or not ours.columns.equals(theirs.columns):
        return True
    return bool(_distances(ours, theirs).any())


def _distances(ours: pd.DataFrame, theirs: pd.DataFrame) -> np.ndarray:
    """0 within rounding, and infinite where only one has a value."""
    a, b = (part.select_dtypes(["number", "bool"]).to_numpy(float) for part in (ours, theirs))
    rounding = 1e-9 * np.nan_to_num(abs(a), posinf=0).max(axis=0)
    is_same = np.isclose(a, b, rtol=1e-7, atol=rounding, equal_nan=True)
    return np.where(is_same, 0, np.nan_to_num(abs(a - b), nan=np.inf, posinf=np.inf))


def _numbered(frame: pd.DataFrame, first: int) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(first, first + len(frame)))

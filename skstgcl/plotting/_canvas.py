"""What all displays share: matplotlib, loaded late, and readable labels."""

import os
import re
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib import dates
lazy from matplotlib.ticker import EngFormatter

from skstgcl._validation.clock import LONG_GAP_STEPS, Clock

ALARM, DATA, MUTED = "#c0392b", "#1f4e79", "#7f7f7f"
NO_DATA = "#d9dde2"
_PLAIN_TICKS = (1e-3, 1e5)


def pyplot() -> ModuleType:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Pictures need matplotlib. Install skstgcl's 'plot' extra.") from error
    return pyplot


def axes(ax: Any, size: tuple[float, float]) -> Any:
    return pyplot().subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def short_names(names: Iterable[Any], most: int = 32) -> dict[Any, str]:
    """Fit names to a width: drop the words that all share at either end, then cut the middle."""
    texts = {name: str(name) for name in names}
    if len(texts) > 1 and max(map(len, texts.values())) > most:
        head = _shared_words(list(texts.values()))
        tail = _shared_words([text[head:][::-1] for text in texts.values()])
        texts = {
            name: "…" * bool(head) + text[head : len(text) - tail] + "…" * bool(tail)
            for name, text in texts.items()
        }
    for name, text in texts.items():
        cut = f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}" if len(text) > most else text
        texts[name] = cut.replace("$", r"\$")  # or matplotlib would read it as maths
    return texts


def _shared_words(texts: list[str]) -> int:
    return len(re.sub(r"[^\W_]+$", "", os.path.commonprefix(texts)))  # noqa: RUF071


def label_time_axis(ax: Any, index: pd.Index) -> None:
    if isinstance(index, pd.DatetimeIndex):
        locator = dates.AutoDateLocator(tz=index.tz, minticks=3, maxticks=8)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=index.tz))
    else:
        ax.set_xlabel("row")


def label_value_axis(ax: Any) -> None:
    """Write 6 G for 6e9, and no offset that a reader would have to add."""
    if _PLAIN_TICKS[0] <= np.abs(ax.get_ylim()).max() < _PLAIN_TICKS[1]:
        ax.ticklabel_format(axis="y", style="plain", useOffset=False)
    else:
        ax.yaxis.set_major_formatter(EngFormatter())


def plot_values(ax: Any, values: pd.Series, **style: Any) -> None:
    """A line, with a dot for each value that has no neighbour to be joined to."""
    is_alone = values.notna() & values.shift(1).isna() & values.shift(-1).isna()
    dots = {"marker": ".", "markersize": 3, "markevery": is_alone.to_numpy()}
    ax.plot(values.index, values, color=DATA, **style, **(dots if is_alone.any() else {}))


def shade_missing(ax: Any, values: pd.Series) -> None:
    """From the value before each gap to the one after it."""
    is_missing = values.isna()
    if is_missing.any():
        where = is_missing.rolling(3, min_periods=1, center=True).max() > 0
        place = {"transform": ax.get_xaxis_transform(), "where": where.to_numpy()}
        ax.fill_between(values.index, 0, 1, color=NO_DATA, lw=0, zorder=0, label="no data", **place)


def broken_at_gaps(values: pd.Series | pd.DataFrame) -> Any:
    """Add an empty row in each long gap, so that nothing is drawn across it."""
    index = values.index
    if not isinstance(index, pd.DatetimeIndex) or len(index) < 2:
        return values
    step = Clock.learn(index).step
    before_gap = index[:-1][(index[1:] - index[:-1]).total_seconds() / step > LONG_GAP_STEPS]
    return values.reindex(index.union(before_gap + pd.Timedelta(seconds=step)))

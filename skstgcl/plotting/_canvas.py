"""What all displays share: matplotlib, loaded late, and readable labels."""

import os
import re
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import pandas as pd

from skstgcl._validation.clock import LONG_GAP_STEPS, Clock

ALARM, DATA, MUTED = "#c0392b", "#1f4e79", "#7f7f7f"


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
    from matplotlib import dates

    if isinstance(index, pd.DatetimeIndex):
        locator = dates.AutoDateLocator(tz=index.tz, minticks=3, maxticks=8)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=index.tz))
    else:
        ax.set_xlabel("row")


def broken_at_gaps(values: pd.Series | pd.DataFrame) -> Any:
    """Add an empty row in each long gap, so that nothing is drawn across it."""
    index = values.index
    if not isinstance(index, pd.DatetimeIndex) or len(index) < 2:
        return values
    step = Clock.learn(index).step
    before_gap = index[:-1][(index[1:] - index[:-1]).total_seconds() / step > LONG_GAP_STEPS]
    return values.reindex(index.union(before_gap + pd.Timedelta(seconds=step)))

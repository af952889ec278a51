"""Replies of Prometheus's ``query_range`` to a long table."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from skstgcl.io._long import Series, stack
from skstgcl.io._names import PLAIN_METRIC, clean

SCRAPED = "__scraped__"  # the label of a series whose values are another's scrape times
_LOOKBACK_MS = 300_000  # for which Prometheus repeats a sample


def read_reply(reply: Any, source: str) -> list[Series]:
    """Each series' labels, and its times, values and ages. Errors and remarks are passed on."""
    if isinstance(reply, list):
        reply = {"status": "success", "data": {"resultType": "matrix", "result": reply}}
    try:
        if reply["status"] != "success":
            raise ValueError(f"{source}: {clean(reply['errorType'])}: {clean(reply['error'])}")
        remarks = [*(reply.get("warnings") or ()), *(reply.get("infos") or ())]
        for remark in remarks + ["The reply is partial."] * bool(reply.get("isPartial")):
            warnings.warn(f"{source}: {clean(remark)}", stacklevel=3)
        if (kind := reply["data"]["resultType"]) != "matrix":
            raise ValueError(f"{source} gave a {kind!r}, not the matrix of a range query.")
        result = reply["data"]["result"] or []
        if any("histograms" in each for each in result):
            raise ValueError(f"{source} gave native histograms. Apply histogram_quantile to them.")
        scrapes = {_identity(each): each["values"] for each in result if SCRAPED in each["metric"]}
        result = [each for each in result if each["values"] and SCRAPED not in each["metric"]]
        return [(s["metric"], _samples(s["values"], scrapes.get(_identity(s)))) for s in result]
    except (KeyError, TypeError):
        raise ValueError(f"{source} gave JSON that is no reply of query_range.") from None


def long_table(series: list[Series]) -> pd.DataFrame:
    if not series:
        raise ValueError("Prometheus found no series. Check the query and its time range.")
    return stack([({"__name__": PLAIN_METRIC} | labels, samples) for labels, samples in series])


def _identity(series: dict[str, Any]) -> frozenset:
    return frozenset((series["metric"] | {"__name__": "", SCRAPED: ""}).items())


def _samples(pairs: list, scrapes: list | None) -> np.ndarray:
    seconds, values = np.array(pairs, float).T
    times, ages = np.rint(seconds * 1000).astype(np.int64), np.zeros(len(pairs))
    if scrapes:
        ages = times - np.rint(np.array(scrapes, float)[:, 1] * 1000)
    # With no scrape times, a value that changes at every nth step, and at no other, shows them.
    elif len(pairs) > 3 and len(changes := times[1:][np.diff(values) != 0]) > 2:
        period = np.gcd.reduce(np.diff(changes))
        is_regular = np.ptp(times) / 2 / len(changes) < period <= _LOOKBACK_MS
        ages = (times - changes[0]) % period if is_regular else ages
    return np.array([times, values, ages]).T

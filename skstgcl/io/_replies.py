"""Replies of Prometheus's ``query_range`` to a long table."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from skstgcl.io._names import PLAIN_METRIC, clean

COLUMNS: dict[str, Any] = {"time": "__time__", "value": "__value__"}  # no label has these names


def read_reply(reply: Any, source: str) -> list[dict[str, Any]]:
    """A reply's series, with their samples as arrays. Its errors and warnings are passed on."""
    try:
        if reply["status"] != "success":
            raise ValueError(f"{source}: {clean(reply['errorType'])}: {clean(reply['error'])}")
        for warning in reply.get("warnings") or ():
            warnings.warn(f"{source}: {clean(warning)}", stacklevel=4)
        if (kind := reply["data"]["resultType"]) != "matrix":
            raise ValueError(f"{source} gave a {kind!r}, not the matrix of a range query.")
        if any("histograms" in series for series in reply["data"]["result"]):
            raise ValueError(f"{source} gave native histograms. Apply histogram_quantile to them.")
        return [
            {"labels": dict(series["metric"]), "samples": _samples(series["values"])}
            for series in reply["data"]["result"]
            if series["values"]
        ]
    except (KeyError, TypeError):
        raise ValueError(f"{source} gave JSON that is no reply of query_range.") from None


def long_table(series: list[dict[str, Any]]) -> pd.DataFrame:
    if not series:
        raise ValueError("Prometheus found no series. Check the query and its time range.")
    labels = pd.DataFrame([{"__name__": PLAIN_METRIC} | each["labels"] for each in series])
    lengths = [len(each["samples"]) for each in series]
    table = labels.astype("category").take(np.repeat(np.arange(len(series)), lengths))
    seconds, values = np.concatenate([each["samples"] for each in series]).T
    times = pd.to_datetime(np.rint(seconds * 1000).astype(np.int64), unit="ms", utc=True)
    return table.reset_index(drop=True).assign(__time__=times, __value__=values)


def _samples(pairs: list[list[Any]]) -> np.ndarray:
    return np.array([(time, float(value)) for time, value in pairs], np.float64)

"""JSON, as one document or several in a row, to the long table of the tool that wrote it."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pandas as pd

from skstgcl.io import _cloudwatch, _graphite, _victoria, _zabbix
from skstgcl.io._long import COLUMNS
from skstgcl.io._options import Options
from skstgcl.io._replies import long_table, read_reply

_SPACE = re.compile(r"[\s\ufeff\x1a]*")  # files joined end to end keep their marks


def _from_replies(records: Iterable[dict], options: Options) -> tuple[pd.DataFrame, dict]:
    return long_table([s for each in records for s in read_reply(each, "The file")]), COLUMNS


def _from_series(records: Iterable[dict], options: Options) -> tuple[pd.DataFrame, dict]:
    return long_table(read_reply(list(records), "The file")), COLUMNS


_READERS = {  # by a key of the first record
    "MetricDataResults": ("CloudWatch's get-metric-data", _cloudwatch.from_metric_data),
    "Datapoints": ("CloudWatch's get-metric-statistics", _cloudwatch.from_statistics),
    "datapoints": ("Graphite's render API", _graphite.from_json),
    "timestamps": ("VictoriaMetrics' export", _victoria.from_json),
    "clock": ("Zabbix's export", _zabbix.from_json),
    "status": ("a reply of query_range", _from_replies),
    "metric": ("a reply of query_range", _from_series),
}


def read_json(text: str, options: Options) -> tuple[pd.DataFrame, dict]:
    """The table, and the options that name its columns."""
    try:
        return _read_records(_records(text), options)
    except json.JSONDecodeError as error:
        raise ValueError(f"The file is not valid JSON. {error}.") from None
    except RecursionError:
        raise ValueError("The file's JSON is nested too deeply to be an export.") from None


def _records(text: str) -> Iterator[Any]:
    """Each document, or each item of one that is a list."""
    decode, at = json.JSONDecoder().raw_decode, 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        document, at = decode(text, at)
        yield from document if isinstance(document, list) else [document]


def _read_records(records: Iterator[Any], options: Options) -> tuple[pd.DataFrame, dict]:
    if (first := next(records, None)) is None:
        raise ValueError("The file holds no series. Check the query and its time range.")
    if not (keys := [key for key in _READERS if isinstance(first, dict) and key in first]):
        raise ValueError(
            "The file holds JSON that is no reply of query_range, and no export of CloudWatch, "
            "Graphite, VictoriaMetrics or Zabbix."
        )
    form, read = _READERS[keys[0]]
    try:
        return read(chain([first], records), options)
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        flaw = f"lacks {error}" if isinstance(error, KeyError) else f"has another form: {error}"
        raise ValueError(f"The file begins as {form}, but a record {flaw}.") from None

"""From a file to a table."""

import csv
import gzip
import json
import mmap
import os
import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from skstgcl.io._delimited import Content, read_delimited
from skstgcl.io._options import NAME_OPTIONS, Options
from skstgcl.io._replies import COLUMNS, long_table, read_reply
from skstgcl.io._wide import to_wide


def read_metrics(
    path: str | os.PathLike[str], *, encoding: str | None = None, **options: Any
) -> pd.DataFrame:
    """Read a monitoring export as the frame that the detector takes.

    Parameters
    ----------
    path : str or path
        CSV, TSV or Parquet, wide or long; a Grafana CSV export; or a saved reply of Prometheus's
        ``query_range``. The content decides which. It may be compressed with gzip.
    encoding : str, optional
        For text that is not UTF-8 or UTF-16, such as "cp1252".
    **options
        As for ``to_wide``. Read a file that is to be scored with ``like=training_frame``.

    Returns
    -------
    pandas.DataFrame
        Floats with (service, metric) columns, on a sorted ``DatetimeIndex``.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. The message names the cause, the place, and the
        option that settles it.
    """
    for_parsing = {name: options.get(name) for name in (*NAME_OPTIONS, "time_format", "decimal")}
    settled = Options.check(options.get("like"), **for_parsing)
    table, columns = _read_table(Path(path).expanduser(), encoding, settled)
    return to_wide(table, **(options | columns))


def _read_table(
    path: Path, encoding: str | None, options: Options
) -> tuple[pd.DataFrame, dict[str, Any]]:
    data = _content(path)
    if data[:4] == b"PAR1":
        return pd.read_parquet(pa.BufferReader(data)), {}
    if data[:4] == b"PK\x03\x04":
        raise ValueError("The file is a workbook or a zip archive. Save its table as CSV.")
    encoding = encoding or json.detect_encoding(data[:4])
    try:
        start = data[:100].decode(encoding, "ignore")
        if path.suffix.lower() != ".json" and not re.match(r'\s*\{\s*"', start):
            return read_delimited(data, encoding, options), {}
        reply = json.loads(str(data, encoding))
    except UnicodeDecodeError as error:
        odd = error.object[max(error.start - 20, 0) : error.end + 5].decode(encoding, "replace")
        raise ValueError(
            f"The file is not {error.encoding} text, as {odd!r} shows. Save it as UTF-8, or name "
            "its encoding, as in `encoding='cp1252'`."
        ) from None
    except csv.Error as error:
        raise ValueError(f"The file is no table: {error}.") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"The file is not valid JSON. {error}.") from None
    return long_table(read_reply(reply, "The saved query")), COLUMNS


def _content(path: Path) -> Content:
    with path.open("rb") as file:
        can_map = path.is_file() and path.stat().st_size  # not a pipe
        data: Content = (
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if can_map else file.read()
        )
    return gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data

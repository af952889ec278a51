"""From a file to a table."""

import gzip
import io
import json
import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from skstgcl.io._delimited import read_delimited
from skstgcl.io._options import Options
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
        As for :func:`to_wide`. Read a file that is to be scored with ``like=training_frame``.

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
    time = Options.check(options.get("like"), time=options.get("time")).time
    table, columns = _read_table(Path(path).expanduser(), encoding, time)
    return to_wide(table, **(options | columns))


def _read_table(
    path: Path, encoding: str | None, time: list[str] | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    if data.startswith(b"PAR1"):
        return pd.read_parquet(io.BytesIO(data)), {}
    if data.startswith(b"PK\x03\x04"):
        raise ValueError("The file is a workbook or a zip archive. Save its table as CSV.")
    try:
        text = data.decode(encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"Line {line} is not {error.encoding} text. Save the file as UTF-8, or name its "
            "encoding, as in `encoding='cp1252'`."
        ) from None
    del data
    if path.suffix.lower() != ".json" and not re.match(r'\s*\{\s*"', text):
        return read_delimited(text, time), {}
    try:
        return long_table(read_reply(json.loads(text), "The saved query")), COLUMNS
    except json.JSONDecodeError as error:
        raise ValueError(f"The file is not valid JSON. {error}.") from None

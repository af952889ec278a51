"""From a file to a table."""

import csv
import gzip
import json
import os
import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from skstgcl.io._delimited import read_delimited
from skstgcl.io._options import Options
from skstgcl.io._replies import COLUMNS, long_table, read_reply
from skstgcl.io._wide import to_wide


def read_metrics(
    path: str | os.PathLike[str], *, encoding: str | None = None, **options: Any
) -> pd.DataFrame:
    """Read CSV, TSV, Parquet or Prometheus's JSON, gzipped or not, as the detector's frame.

    ``encoding`` is for text that is not UTF-8 or UTF-16. The options, the result and the errors are
    those of ``to_wide``. Read a file that is to be scored with ``like=training_frame``.
    """
    table, columns = _read_table(Path(path).expanduser(), encoding, options)
    return to_wide(table, **options | columns)


def _read_table(path: Path, encoding: str | None, options: dict) -> tuple[pd.DataFrame, dict]:
    data = path.read_bytes()
    data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
    if data[:4] == b"PAR1":
        return pd.read_parquet(pa.BufferReader(data)), {}
    if data[:4] == b"PK\x03\x04":
        raise ValueError("The file is a workbook or a zip archive. Save its table as CSV.")
    encoding = encoding or json.detect_encoding(data[:4])
    start = data[:200].decode(encoding, "ignore")
    try:
        if path.suffix.lower() == ".json" or re.match(r'[\s[]*\{\s*"\w+"\s*:', start):
            return long_table(read_reply(json.loads(str(data, encoding)), "The file")), COLUMNS
        time = Options(options.get("like"), time=options.get("time")).time
        return read_delimited(data, encoding, time), {}
    except UnicodeDecodeError as error:
        odd = error.object[max(error.start - 20, 0) : error.end + 5].decode(encoding, "replace")
        advice = "Save it as UTF-8, or name its encoding, as in `encoding='cp1252'`."
        raise ValueError(f"The file is not {error.encoding} text: {odd!r}. {advice}") from None
    except csv.Error as error:
        advice = "The header and the row below it need as many commas, semicolons, tabs or bars."
        raise ValueError(f"The file is no table: {error}. {advice}") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"The file is not valid JSON. {error}.") from None

"""The JSON lines of VictoriaMetrics' ``/api/v1/export`` to a long table."""

from collections.abc import Iterable

import pandas as pd

from skstgcl.io._long import COLUMNS, paired, stack
from skstgcl.io._names import PLAIN_METRIC
from skstgcl.io._options import Options


def from_json(lines: Iterable[dict], options: Options) -> tuple[pd.DataFrame, dict]:
    series = []
    for line in lines:
        labels = {"__name__": PLAIN_METRIC} | line["metric"]
        series.append((labels, paired(line["timestamps"], line["values"], labels)))
    return stack(series), COLUMNS

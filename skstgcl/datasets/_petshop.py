"""PetShop: a calm history, and a recording of a few rows for each issue."""

import json

import numpy as np
import pandas as pd

from skstgcl.datasets._case import Case, frame_of_incidents, matching, only_file, read_csv
from skstgcl.datasets._download import Files

_DAY = pd.Timedelta(days=1)
_STEP = "5min"


def read_petshop(files: Files) -> Case:
    """The issues were recorded before the history. Each moves to a day of its own after it."""
    train = _read_metrics(only_file(files, "*/noissue/metrics.csv"))
    first_day = train.index[-1].normalize() + 2 * _DAY
    recordings, incidents = [], []
    for number, path in enumerate(matching(files, "*/target.json")):
        rows = _read_metrics(files[path.replace("target.json", "metrics.csv")])
        shift = first_day + number * _DAY - rows.index[0].normalize()
        recordings.append(rows.reindex(columns=train.columns).set_axis(rows.index + shift))
        issue = json.loads(files[path])
        noticed = pd.Timestamp(issue["target"]["timestamp"], unit="s")
        start, end = noticed.floor(_STEP) + shift, rows.index[-1] + shift
        incidents.append((start, end, [issue["root_cause"]["node"]], issue["target"]["metric"]))
    test = pd.concat(recordings).astype(np.float32)
    calls = read_csv(only_file(files, "*/graph.csv"), index_col=0)
    callers, callees = np.nonzero(calls.to_numpy())
    graph = pd.DataFrame({"source": calls.index[callers], "target": calls.columns[callees]})
    return Case(train, test, None, frame_of_incidents(incidents), graph)


def _read_metrics(content: bytes) -> pd.DataFrame:
    rows = read_csv(content, header=[0, 1, 2], index_col=0)
    names = [(service, f"{metric}_{statistic}") for service, metric, statistic in rows.columns]
    index = pd.to_datetime(rows.index, unit="s").as_unit("us").rename("time")
    columns = pd.MultiIndex.from_tuples(names, names=["service", "metric"])
    return pd.DataFrame(rows.to_numpy(np.float32), index, columns)

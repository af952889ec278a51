"""Read a folder of labelled real cases; docs/benchmarks.md gives the layout."""

from pathlib import Path
from types import SimpleNamespace

import pandas as pd


def labelled_cases(folder):
    for labels in sorted(Path(folder).glob("*/*/labels.parquet")):
        case = labels.parent
        yield SimpleNamespace(
            suite=case.parent.name,
            name=case.name,
            train=pd.read_parquet(case / "train.parquet"),
            test=pd.read_parquet(case / "test.parquet"),
            labels=pd.read_parquet(labels)["label"],
        )

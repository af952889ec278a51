"""Labelled cases, real or simulated. docs/benchmarks.md gives the layout of a real folder."""

from pathlib import Path
from types import SimpleNamespace

import pandas as pd

from skstgcl.datasets import make_cloud_metrics


def labelled_cases(folder):
    found = sorted(Path(folder).glob("*/*/labels.parquet"))
    if not found:
        raise SystemExit(f"{folder} holds no SUITE/CASE/labels.parquet.")
    for labels in found:
        case = labels.parent
        yield SimpleNamespace(
            suite=case.parent.name,
            name=case.name,
            train=pd.read_parquet(case / "train.parquet"),
            test=pd.read_parquet(case / "test.parquet"),
            labels=pd.read_parquet(labels)["label"],
        )


def simulated_case(seed, quick=False, **ratios):
    """Fifty services, with three days of history and three days to score."""
    n_services, n_rows = (4, 120) if quick else (50, 4320)
    data = make_cloud_metrics(
        n_services, n_train=n_rows, n_test=n_rows, random_state=seed, **ratios
    )
    return SimpleNamespace(suite="simulated", name=seed, labels=data.test_labels, **data)


def cases_for(args, seed):
    """The real cases of the command's folder, or else one simulated system."""
    return labelled_cases(args.folder) if args.folder else [simulated_case(seed, args.quick)]

"""Time read_metrics beside a bare pandas.read_csv on long CSVs, in turns, with default threads."""

import argparse
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from skstgcl.io import read_metrics

N_METRICS = 10


def long_table(n_rows, n_services=50):
    rng = np.random.default_rng(0)
    minute, series = np.divmod(np.arange(n_rows), n_services * N_METRICS)
    services = [f"service-{number}" for number in range(n_services)]
    metrics = [f"metric_{number}" for number in range(N_METRICS)]
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2026-01-05") + pd.to_timedelta(minute, "min"),
            "service": pd.Categorical.from_codes(series // N_METRICS, services),
            "metric": pd.Categorical.from_codes(series % N_METRICS, metrics),
            "value": rng.lognormal(3, 1, n_rows).round(4),
        }
    )


def jittered(table):
    delays = np.random.default_rng(1).integers(0, 3000, len(table))
    return table.assign(time=table.time + pd.to_timedelta(delays, "ms"))


def as_epoch(table):
    return table.assign(time=table.time.dt.as_unit("ms").astype("int64"))


# Each form's change to the table, and the dialect that both to_csv and read_csv are told.
FORMS = {
    "ISO times": (lambda table: table, {}),
    "epoch ms, jittered": (lambda table: as_epoch(jittered(table)), {}),
    "ISO times, jittered, shuffled": (lambda t: jittered(t).sample(frac=1, random_state=0), {}),
    "sorted by series": (lambda table: table.sort_values(["service", "metric", "time"]), {}),
    "10,000 series": (lambda table: long_table(len(table), n_services=1000), {}),
    "decimal commas": (lambda table: table, {"sep": ";", "decimal": ","}),
    "units in cells": (lambda table: table.assign(value=table.value.astype(str) + " ms"), {}),
}


def seconds(read, path, **keywords):
    return timeit.timeit(lambda: read(path, **keywords), number=1)


def compare(path, dialect, rounds):
    """The fastest time of each. A run has a new process, so that it reuses no memory."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        times = [
            (
                pool.submit(seconds, pd.read_csv, path, **dialect).result(),
                pool.submit(seconds, read_metrics, path).result(),
            )
            for _ in range(rounds)
        ]
    return np.min(times, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    table = long_table(arguments.rows)
    print("| form | `pandas.read_csv` | `read_metrics` | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.csv")
        for form, (change, dialect) in FORMS.items():
            change(table).to_csv(path, index=False, **dialect)
            bare, ours = compare(path, dialect, arguments.rounds)
            print(f"| {form} | {bare:.2f} s | {ours:.2f} s | {ours / bare:.1f} |", flush=True)

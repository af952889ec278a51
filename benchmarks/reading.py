"""Time read_metrics beside a bare parser, in turns, on long CSVs and on other tools' exports."""

import argparse
import json
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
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


def series_of(table):
    return table.groupby(["service", "metric"], observed=True)


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def cloudwatch_data(table):
    results = [
        {
            "Id": metric,
            "Label": f"{service} {metric}" + "_errors" * (metric == "metric_0"),
            "Timestamps": [f"{time}+00:00" for time in own.time.to_numpy("datetime64[s]")],
            "Values": own.value.tolist(),
            "StatusCode": "Complete",
        }
        for (service, metric), own in series_of(table[::-1])
    ]
    return json.dumps({"MetricDataResults": results, "Messages": []}, indent=4)


def cloudwatch_statistics(table):
    return as_lines(
        {
            "Label": f"{service}_{metric}",
            "Datapoints": [
                {"Timestamp": f"{time}+00:00", "Average": value, "Unit": "Percent"}
                for time, value in zip(own.time.to_numpy("datetime64[s]"), own.value, strict=True)
            ],
        }
        for (service, metric), own in series_of(table)
    )


def graphite_csv(table):
    table = table.sort_values(["service", "metric", "time"])
    target = "shop." + table.service.astype(str) + "." + table.metric.astype(str)
    return table[["time", "value"]].set_index(target).to_csv(header=False)


def graphite_json(table):
    return json.dumps(
        [
            {
                "target": f"shop.{service}.{metric}",
                "datapoints": [*zip(own.value, own.time // 1000, strict=True)],
            }
            for (service, metric), own in series_of(as_epoch(table))
        ]
    )


def victoria_lines(table):
    return as_lines(
        {
            "metric": {"__name__": metric, "service": service},
            "values": own.value.tolist(),
            "timestamps": own.time.tolist(),
        }
        for (service, metric), own in series_of(as_epoch(jittered(table)))
    )


def zabbix_history(table):
    clock, ms = np.divmod(as_epoch(jittered(table)).time, 1000)
    columns = {"itemid": series_of(table).ngroup(), "clock": clock, "value": table.value}
    return pd.DataFrame(columns | {"ns": ms * 10**6})


def zabbix_lines(table):
    hosts = [{"host": service, "name": service} for service in table.service]
    named = zabbix_history(table).assign(host=hosts, name=table.metric, type=0)
    return named.to_json(orient="records", lines=True)


def load_json(path):
    return json.loads(path.read_text())


def load_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


# Each tool's text for the table, and the parser that only loads it.
EXPORTS = {
    "CloudWatch, get-metric-data": (cloudwatch_data, load_json),
    "CloudWatch, get-metric-statistics": (cloudwatch_statistics, load_lines),
    "Graphite, CSV": (graphite_csv, pd.read_csv),
    "Graphite, JSON": (graphite_json, load_json),
    "VictoriaMetrics": (victoria_lines, load_lines),
    "Zabbix, CSV": (lambda table: zabbix_history(table).to_csv(index=False), pd.read_csv),
    "Zabbix, real-time export": (zabbix_lines, load_lines),
}


def seconds(read, path, timer):
    return timeit.timeit(lambda: read(path), timer=timer, number=1)


def compare(form, path, parse, rounds, timer):
    """The fastest time of each. A run has a new process, so that it reuses no memory."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        times = [
            [pool.submit(seconds, read, path, timer).result() for read in (parse, read_metrics)]
            for _ in range(rounds)
        ]
    bare, ours = np.min(times, axis=0)
    print(f"| {form} | {bare:.2f} s | {ours:.2f} s | {ours / bare:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--exports", action="store_true", help="time the other tools' exports")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not idle")
    arguments = parser.parse_args()
    timing = arguments.rounds, time.process_time if arguments.cpu_time else time.perf_counter
    table = long_table(arguments.rows)
    bare = "`pandas.read_csv`" + " or `json.loads`" * arguments.exports
    print(f"| form | {bare} | `read_metrics` | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export")
        if arguments.exports:
            for form, (write, parse) in EXPORTS.items():
                path.write_text(write(table))
                compare(form, path, parse, *timing)
        else:
            for form, (change, dialect) in FORMS.items():
                change(table).to_csv(path, index=False, **dialect)
                compare(form, path, partial(pd.read_csv, **dialect), *timing)

"""Time `skstgcl backtest` on a simulated month, with the default configuration.

It runs against a real Prometheus that is backfilled with the data. `prometheus` and `promtool`
must be on the PATH.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
import psutil
from watch import prometheus, timed

from skstgcl.cli import main
from skstgcl.datasets import make_cloud_metrics

PER_DAY = 1440


def backtest(n_services, n_days, output):
    data = make_cloud_metrics(
        n_services, n_train=7 * PER_DAY, n_test=n_days * PER_DAY, anomaly_ratio=0.03, random_state=0
    )
    frame = pd.concat([data.train, data.test]).tz_localize("UTC")
    queries = "".join(f'{metric} = "{metric}"\n' for metric in frame.columns.unique(1))
    with tempfile.TemporaryDirectory() as name, prometheus(folder := Path(name), frame) as url:
        (folder / "watch.toml").write_text(f'url = "{url}"\n[queries]\n{queries}')
        known = data.faults.rename(columns={"culprit": "service", "kind": "name"})
        known.to_csv(folder / "known.csv", index=False)
        arguments = ["backtest", folder / "watch.toml", "--incidents", folder / "known.csv"]
        arguments += ["--start", data.test.index[0], "--end", data.test.index[-1], "-o", output]
        cpu, wall = timed(main, [str(argument) for argument in arguments])
        (server,) = (p for p in psutil.Process().children() if p.name() == "prometheus")
        server_cpu = sum(server.cpu_times()[:2])
    print(f"\n{n_days} days of {n_services} services × 6 metrics, a row a minute, daily refits")
    print("| CPU s | Prometheus's CPU s | wall s |\n|---|---|---|")
    print(f"| {cpu:.0f} | {server_cpu:.0f} | {wall:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--services", type=int, default=50)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--output", type=Path, default="backtest.html", help="the report")
    arguments = parser.parse_args()
    backtest(arguments.services, arguments.days, arguments.output)

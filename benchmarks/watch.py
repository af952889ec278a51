"""Time a watcher's steps on a large system, and follow its memory over a month of a small one.

Both run the real watcher, under a simulated clock, against a real Prometheus that is backfilled
with simulated data. `prometheus` and `promtool` must be on the PATH.
"""

import argparse
import contextlib
import gc
import io
import logging
import socket
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from skstgcl.datasets import make_cloud_metrics
from skstgcl.streaming import Stream
from skstgcl.watch.background import Background
from skstgcl.watch.config import read_config
from skstgcl.watch.watcher import Watcher


@contextlib.contextmanager
def prometheus(folder, frame):
    seconds = frame.index.as_unit("s").asi8.tolist()
    with (folder / "samples").open("w") as file:
        file.writelines(f"up 1 {second}\n" for second in seconds)
        for (service, metric), values in frame.items():
            name = f'{metric}{{service="{service}"}}'
            file.writelines(f"{name} {x:.6g} {t}\n" for x, t in zip(values, seconds, strict=True))
        file.write("# EOF\n")
    backfill = (
        "promtool tsdb create-blocks-from openmetrics --max-block-duration=2000h samples data"
    )
    subprocess.run(backfill.split(), cwd=folder, check=True, capture_output=True)
    (folder / "prometheus.yml").touch()
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command += ["--storage.tsdb.retention.time=100y", f"--web.listen-address={address}"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            next(line for line in server.stderr if "Server is ready" in line)
            yield f"http://{address}"
        finally:
            server.kill()


@contextlib.contextmanager
def watching(data, step, keys, in_background=Background):
    """Give a watcher that has made its first fit, and the times of the rows to come."""
    frame = pd.concat([data.train, data.test])
    frame.index = pd.date_range(frame.index[0], periods=len(frame), freq=step, tz="UTC")
    queries = "".join(f'{metric} = "{metric}"\n' for metric in frame.columns.unique(1))
    with tempfile.TemporaryDirectory() as name, prometheus(folder := Path(name), frame) as url:
        history = len(data.train) * pd.Timedelta(step).total_seconds()
        head = f'url = "{url}"\nstep = "{step}"\nhistory = "{history:.0f}s"\n{keys}'
        (folder / "watch.toml").write_text(f"{head}\n[queries]\n{queries}")
        (folder / "state").mkdir()
        watcher = Watcher(read_config(folder / "watch.toml"), in_background)
        times = frame.index[len(data.train) :] + watcher.config.delay
        with contextlib.redirect_stdout(io.StringIO()):
            watcher.tick(times[0])
        gc.collect()
        gc.freeze()  # as the command does
        yield watcher, times[1:]
        assert not watcher.exporter.failures["query"]


def timed(function, *arguments):
    """Seconds of this process's CPU, and on the wall, where Prometheus's work counts too."""
    cpu, wall = time.process_time(), time.perf_counter()
    function(*arguments)
    return time.process_time() - cpu, time.perf_counter() - wall


def large_system(n_services, n_steps):
    data = make_cloud_metrics(
        n_services, n_train=250, n_test=n_steps + 1, anomaly_ratio=0, random_state=0
    )
    data.test.loc[data.test.index[n_steps // 2 :], (data.test.columns[0][0], "latency")] *= 10
    with watching(data, "1min", "model.max_epochs = 1") as (watcher, times):
        twin = watcher.state.detector.stream()
        steps = [timed(watcher.tick, now) for now in times]
        rows = data.test.tz_localize("UTC")
        updates = [timed(Stream.update, twin, rows[row : row + 1]) for row in range(n_steps)]
        n_incidents = watcher.state.ledger.n_opened
    print(f"{n_services:,} services × 6 metrics, {n_steps} steps, {n_incidents} incidents")
    print(
        "| seconds | median CPU | median wall | longest CPU | longest wall |\n|---|---|---|---|---|"
    )
    for name, seconds in [("the whole step", steps), ("its scoring alone", updates)]:
        figures = [*np.median(seconds, axis=0), *np.max(seconds, axis=0)]
        print(f"| {name} | {' | '.join(f'{x:.3f}' for x in figures)} |", flush=True)


class Awaited(Background):
    """Simulated time would race ahead of a refit."""

    def is_done(self):
        while not super().is_done():
            time.sleep(0.1)
        return True


def month(n_days, step):
    per_day = pd.Timedelta(days=1) // pd.Timedelta(step)
    data = make_cloud_metrics(
        6, n_train=7 * per_day, n_test=n_days * per_day + 1, anomaly_ratio=0.03, random_state=0
    )
    print(f"\n6 services × 6 metrics, a row every {step}, and a refit every day")
    print("| day | resident MB | state in KB | incidents | models |\n|---|---|---|---|---|")
    with watching(data, step, "", Awaited) as (watcher, times):
        fits = set()
        for row, now in enumerate(times, start=1):
            watcher.tick(now)
            list(watcher.exporter.collect())
            fits.add(watcher.state.fitted_at)
            day, rest = divmod(row, per_day)
            if not rest and (day in (1, 2) or day % 5 == 0 or day == n_days):
                resident = psutil.Process().memory_info().rss / 1e6
                saved = (watcher.config.state / "state.pickle").stat().st_size / 1e3
                counts = f"{watcher.state.ledger.n_opened} | {len(fits)}"
                print(f"| {day} | {resident:.1f} | {saved:.0f} | {counts} |", flush=True)
        watcher.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "memory"])
    parser.add_argument("--services", type=int, default=2000)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--step", default="10min", help="of the month")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    warnings.simplefilter("ignore")
    if arguments.part == "speed":
        large_system(arguments.services, arguments.steps)
    else:
        month(arguments.days, arguments.step)

"""How time and memory grow. Each size runs in a process of its own. Memory needs Linux."""

import argparse
import re
import subprocess
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import make_cloud_metrics

SIZES = ["200x2880", "2000x2880", "50x10000", "50x100000", "500x20160"]
IMPORTS = ["import sklearn.ensemble", "import skstgcl", "from skstgcl import *"]


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(size, device, threads):
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    n_services, n_rows = map(int, size.split("x"))
    AdaptiveSTGraphDetector(max_epochs=1, device=device).fit(np.eye(20, 2))
    after_imports = resident_bytes("VmRSS")
    X = make_cloud_metrics(n_services, n_train=n_rows, n_test=1, random_state=0).train.copy()
    Path("/proc/self/clear_refs").write_text("5")  # forgets the simulator's peak

    started = time.perf_counter()
    detector = AdaptiveSTGraphDetector(device=device, random_state=0).fit(X)
    return {
        "fit_s": time.perf_counter() - started,
        "epochs": len(detector.history_),
        "score_s": min(timeit.repeat(lambda: detector.score_samples(X), number=1, repeat=2)),
        "peak_over_input": (resident_bytes("VmHWM") - after_imports) / (8 * X.size),
    }


def import_seconds(statement):
    def start():
        subprocess.run([sys.executable, "-c", statement], check=True)

    return min(timeit.repeat(start, number=1, repeat=5))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=SIZES, help="SERVICESxROWS, of 6 metrics")
    parser.add_argument("--devices", nargs="+", default=["cpu"])
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    print(pd.Series({statement: import_seconds(statement) for statement in IMPORTS}).to_string())
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for size in args.sizes:
            for device in args.devices:
                figures = pool.submit(measure, size, device, args.threads).result()
                print(size, device, *(f"{k}={v:.3g}" for k, v in figures.items()), flush=True)


if __name__ == "__main__":
    main()

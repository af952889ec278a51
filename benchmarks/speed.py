"""Time the detector beside PyOD's LSTMAD, on the same simulated data and threads, in one run.

Both have default settings. LSTMAD's 50 epochs take many minutes for each size; --peer-epochs
shortens them, which leaves its scoring speed as it is but not its fit time or accuracy.
"""

import argparse
import timeit

import numpy as np
import pandas as pd
import torch
from pyod.models.ts_lstm import LSTMAD
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import make_cloud_metrics

SIZES = {"19x1": (19, 8640, 4320), "50x6": (50, 10_080, 4320), "500x6": (500, 2880, 2880)}
ROUNDS, CALLS_IN_A_ROW = 9, 30


def seconds(calls, rounds, number=1):
    """Each call's median time. They take turns, so that a noisy machine treats them alike."""
    times = [
        {name: timeit.timeit(call, number=number) / number for name, call in calls.items()}
        for _ in range(rounds)
    ]
    return pd.DataFrame(times).median()


def compare(size, peer_params):
    n_services, n_train, n_test = SIZES[size]
    data = make_cloud_metrics(n_services, n_train=n_train, n_test=n_test, random_state=0)
    train, test = data.train, data.test
    if size.endswith("x1"):
        train, test = (X.xs("latency", axis=1, level=1) for X in (train, test))
    # LSTMAD does not scale its input, so it gets a scaled copy. The time for that is not counted.
    scaled_train, scaled = ((X - train.mean()) / train.std() for X in (train, test))
    ours, peer = AdaptiveSTGraphDetector(device="cpu", random_state=0), LSTMAD(**peer_params)

    fit_s = seconds(
        {"skstgcl": lambda: ours.fit(train), "LSTMAD": lambda: peer.fit(scaled_train)}, 1
    )
    scorers = {
        "skstgcl": lambda: -ours.score_samples(test),
        "LSTMAD": lambda: peer.decision_function(scaled),
    }
    rows = iter([test[row : row + 1] for row in range(ROUNDS * CALLS_IN_A_ROW)])
    stream, shortest = ours.stream(), scaled[: peer.window_size + 1]
    one_row = {
        "skstgcl": lambda: stream.update(next(rows)),
        "LSTMAD": lambda: peer.decision_function(shortest),
    }
    results = {
        "fit_s": fit_s,
        "rows_per_s": len(test) / seconds(scorers, ROUNDS),
        "one_row_ms": 1000 * seconds(one_row, ROUNDS, CALLS_IN_A_ROW),
        "ap": {name: average_precision_score(data.test_labels, s()) for name, s in scorers.items()},
    }
    return pd.DataFrame(results).rename_axis(size)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--peer-epochs", type=int)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    with threadpool_limits(args.threads):
        AdaptiveSTGraphDetector(max_epochs=1).fit(np.eye(20, 2))  # imports are not timed
        for size in args.sizes:
            table = compare(size, {"epochs": args.peer_epochs} if args.peer_epochs else {})
            print(table.round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()

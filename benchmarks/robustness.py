"""Simulated accuracy with failed nodes or a dirty history, and false alarms without faults."""

import argparse

import pandas as pd
import torch

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import make_cloud_metrics


def judge(seed):
    def simulate(**ratios):
        return make_cloud_metrics(n_test=4320, random_state=seed, **ratios)

    clean, failed = simulate(), simulate(node_failure_ratio=0.2)
    dirty, calm = simulate(train_anomaly_ratio=0.15), simulate(anomaly_ratio=0)
    detector, misled = (
        AdaptiveSTGraphDetector(random_state=0).fit(d.train) for d in (clean, dirty)
    )
    return {
        "ap": detector.score(clean.test, clean.test_labels),
        "ap_failed_nodes": detector.score(failed.test, failed.test_labels),
        "ap_dirty_history": misled.score(dirty.test, dirty.test_labels),
        "flagged_without_faults": (detector.predict(calm.test) == -1).mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(10, 16)))
    seeds = parser.parse_args().seeds
    torch.set_num_threads(1)
    table = pd.DataFrame(map(judge, seeds), seeds)
    table.loc["mean"] = table.mean()
    print(table.round(4).to_string())


if __name__ == "__main__":
    main()

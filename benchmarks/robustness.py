"""Table 1's simulated systems with a dirty history, no names or no faults, and larger ones."""

import argparse

import pandas as pd
import torch
from cases import simulated_case

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import make_cloud_metrics


def judge(seed):
    clean = simulated_case(seed)
    dirty = simulated_case(seed, train_anomaly_ratio=0.15)
    calm = simulated_case(seed, anomaly_ratio=0)
    large = make_cloud_metrics(500, n_train=2880, n_test=2880, random_state=seed)

    def fitted(case, **params):
        return AdaptiveSTGraphDetector(random_state=seed, **params).fit(case.train)

    detector = fitted(clean)
    return {
        "ap": detector.score(clean.test, clean.labels),
        "ap_dirty_history": fitted(dirty).score(dirty.test, dirty.labels),
        "ap_unknown_kinds": fitted(clean, metric_kinds=None).score(clean.test, clean.labels),
        "ap_500_services": fitted(large).score(large.test, large.test_labels),
        "flagged_without_faults": (detector.predict(calm.test) == -1).mean(),
        "incidents_without_faults": len(detector.incidents(calm.test)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    seeds = parser.parse_args().seeds
    torch.set_num_threads(1)
    table = pd.DataFrame(map(judge, seeds), seeds, dtype=float)
    table.loc["mean"] = table.mean()
    print(table.round(4).to_string())


if __name__ == "__main__":
    main()

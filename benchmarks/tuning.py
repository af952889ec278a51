"""How good the label-free grid search's choice is, beside the rest of the grid, on real cases."""

import argparse

import pandas as pd
import torch
from cases import labelled_cases
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from skstgcl import AdaptiveSTGraphDetector

GRID = {"n_heads": [1, 4, 8], "window_length": [4, 16, 32]}


def judge(case, seed, max_epochs):
    detector = AdaptiveSTGraphDetector(max_epochs=max_epochs, random_state=seed)
    last_fold = list(TimeSeriesSplit(3).split(case.train))[-1:]
    search = GridSearchCV(detector, GRID, cv=last_fold, refit=False).fit(case.train)
    precision = pd.Series(
        clone(detector).set_params(**params).fit(case.train).score(case.test, case.labels)
        for params in search.cv_results_["params"]
    )
    return {
        "case": case.name,
        "seed": seed,
        "worst": precision.min(),
        "mean": precision.mean(),
        "chosen": precision[search.best_index_],
        "best": precision.max(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--max-epochs", type=int, default=AdaptiveSTGraphDetector().max_epochs)
    args = parser.parse_args()
    torch.set_num_threads(1)
    first_of_suite = {case.suite: case for case in reversed(list(labelled_cases(args.folder)))}
    rows = pd.DataFrame(
        judge(case, seed, args.max_epochs)
        for seed in args.seeds
        for case in first_of_suite.values()
    )
    print(rows.round(3).to_string(index=False))
    print(rows.drop(columns="case").groupby("seed").mean().agg(["mean", "std"]).round(3))


if __name__ == "__main__":
    main()

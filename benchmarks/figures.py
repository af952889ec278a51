"""The paper's Figures 2 to 5 on the simulator: heads, window, failed nodes and anomaly ratio."""

import argparse
from functools import cache

import matplotlib.pyplot as plt
import pandas as pd
from cases import simulated_case
from joblib import Parallel, delayed
from measures import MEASURES, measure
from options import parse_experiment
from threadpoolctl import threadpool_limits

from skstgcl import AdaptiveSTGraphDetector

SWEEPS = {
    "heads": ("attention heads", [1, 2, 4, 6, 8, 10]),
    "window": ("window length (rows)", [4, 8, 12, 16, 20, 24]),
    "failures": ("failed nodes (%)", [0, 5, 10, 15, 20, 25]),
    "anomalies": ("anomalous rows (%)", [1, 5, 10, 15, 20]),
}


def judge(sweep, values, seed, quick):
    @cache
    def fitted(train_anomaly_ratio=0.0, **params):
        case = simulated_case(seed, quick, train_anomaly_ratio=train_anomaly_ratio)
        budget = {"max_epochs": 1} if quick else {}
        return AdaptiveSTGraphDetector(random_state=seed, **budget, **params).fit(case.train)

    def one(value):
        params, ratios = {
            "heads": ({"n_heads": value}, {}),
            "window": ({"window_length": value}, {}),
            "failures": ({}, {"node_failure_ratio": value / 100}),
            "anomalies": ({"train_anomaly_ratio": value / 100}, {"anomaly_ratio": value / 100}),
        }[sweep]
        case = simulated_case(seed, quick, **ratios)
        # The paper's failed nodes are missing data and no anomaly, so their silence must not alarm.
        measures = measure(fitted(scale_to_zero=tuple(case.failed), **params), case)
        return {"sweep": sweep, "value": value, "seed": seed} | measures

    with threadpool_limits(1):
        return pd.DataFrame(map(one, values))


def draw(rows, path):
    sweeps = rows.groupby("sweep", sort=False)
    size = (12, 0.5 + 2.2 * len(sweeps))
    figure, grid = plt.subplots(
        len(sweeps), len(MEASURES), figsize=size, sharey=True, squeeze=False, layout="constrained"
    )
    for axes, (sweep, runs) in zip(grid, sweeps, strict=True):
        for ax, name in zip(axes, MEASURES, strict=True):
            by_seed = runs.pivot(index="value", columns="seed", values=name)
            ax.plot(by_seed, color="0.7", linewidth=1)
            ax.plot(by_seed.mean(axis=1), marker="o")
            ax.set(xlabel=SWEEPS[sweep][0], xticks=by_seed.index, ylim=(0, 1.04))
    for ax, name in zip(grid[0], MEASURES, strict=True):
        ax.set_title(name.replace("_", " "))
    figure.suptitle("Simulated systems: each seed in grey, and their mean")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", nargs="+", choices=SWEEPS, default=list(SWEEPS))
    args = parse_experiment(parser)

    rows = pd.concat(
        Parallel(args.jobs, verbose=not args.quick)(
            delayed(judge)(sweep, SWEEPS[sweep][1][:: 4 if args.quick else 1], seed, args.quick)
            for sweep in args.sweeps
            for seed in args.seeds
        )
    )
    rows.to_csv(args.output / "figures.csv", index=False)
    draw(rows, args.output / "figures.png")
    summary = rows.groupby(["sweep", "value"], sort=False)[MEASURES].agg(["mean", "std"])
    print(summary.round(3).to_string())


if __name__ == "__main__":
    main()

"""The paper's Figures 2 to 5 on the simulator: heads, window, failed nodes and anomaly ratio."""

import argparse
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from cases import simulated_case
from joblib import Parallel, delayed
from measures import MEASURES, measure
from threadpoolctl import threadpool_limits

from skstgcl import AdaptiveSTGraphDetector

SWEEPS = {
    "heads": ("attention heads", [1, 2, 4, 6, 8, 10]),
    "window": ("window length (rows)", [4, 8, 12, 16, 20, 24]),
    "failures": ("failed nodes in the scored data (%)", [0, 5, 10, 15, 20, 25]),
    "anomalies": ("anomalous rows, in training and scored data (%)", [1, 5, 10, 15, 20]),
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
        measures = measure(fitted(**params), simulated_case(seed, quick, **ratios))
        return {"sweep": sweep, "value": value, "seed": seed} | measures

    with threadpool_limits(1):
        return pd.DataFrame(map(one, values))


def draw(rows, path):
    sweeps = rows.groupby("sweep", sort=False)
    size = (11, 3.6 * -(-len(sweeps) // 2))
    figure = plt.figure(figsize=size, layout="constrained")
    for place, (sweep, runs) in enumerate(sweeps, start=1):
        ax = figure.add_subplot(-(-len(sweeps) // 2), min(len(sweeps), 2), place)
        for name in MEASURES:
            spread = runs.groupby("value")[name].agg(["mean", "min", "max"])
            ax.plot(spread["mean"], marker="o", label=name.replace("_", " "))
            ax.fill_between(spread.index, spread["min"], spread["max"], alpha=0.12)
        ax.set(xlabel=SWEEPS[sweep][0], xticks=spread.index, ylim=(0, 1.02))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle("Simulated systems: mean, and range over the seeds")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", nargs="+", choices=SWEEPS, default=list(SWEEPS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("results"))
    parser.add_argument("--quick", action="store_true", help="tiny runs that only test the script")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)

    rows = pd.concat(
        Parallel(args.jobs, verbose=not args.quick)(
            delayed(judge)(sweep, SWEEPS[sweep][1][:: 4 if args.quick else 1], seed, args.quick)
            for sweep in args.sweeps
            for seed in args.seeds[: 1 if args.quick else None]
        )
    )
    rows.to_csv(args.output / "figures.csv", index=False)
    draw(rows, args.output / "figures.png")
    summary = rows.groupby(["sweep", "value"], sort=False)[MEASURES].agg(["mean", "std"])
    print(summary.round(3).to_string())


if __name__ == "__main__":
    main()

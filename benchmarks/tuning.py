"""What tuning gains on later rows: of the threshold, and of a search over heads and windows."""

import argparse
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import fetch_case, make_cloud_metrics
from skstgcl.model_selection import TunedThresholdDetector, anomaly_score

GRID = {"n_heads": [1, 4, 8], "window_length": [4, 16, 64]}
REAL_CASES = ["asd/server-1", "jumpstarter/service-0", "boutique/2022-08-22"]
SERVICES, ROWS = 12, 4320
FAULT_SHAPES = {"fast": np.full(3, 0.7), "slow": np.linspace(0.2, 0.7, 120)}  # on the log scale


def simulated(system, **ratios):
    return make_cloud_metrics(SERVICES, n_train=ROWS, n_test=ROWS, random_state=system, **ratios)


def with_faults(shape):
    """A calm system in which one service's latency rises in this shape every six hours."""
    calm, rng = simulated(0, anomaly_ratio=0), np.random.default_rng(0)
    rise = pd.DataFrame(0.0, calm.test.index, calm.test.columns)
    for start in range(180, ROWS, 360):
        column = rise.columns.get_loc((rng.choice(rise.columns.unique(0)), "latency"))
        rise.iloc[start : start + len(shape), column] = shape
    labels = rise.any(axis=1).astype(int)
    return SimpleNamespace(train=calm.train, test=calm.test * np.exp(rise), test_labels=labels)


def judge_threshold(system, seed):
    """F1 on the next three days, after tuning on three days with labelled faults."""
    data = simulated(system, train_anomaly_ratio=0.05)
    detector = AdaptiveSTGraphDetector(random_state=seed)
    tuned = TunedThresholdDetector(detector).fit(data.train, data.train_labels)
    default = detector.fit(data.train).decision_function(data.test)
    cleaned = detector.fit(data.train, exclude=data.train_labels == 1).decision_function(data.test)
    precision, recall, _ = precision_recall_curve(data.test_labels, -tuned.score_samples(data.test))
    figures = {
        "default": anomaly_score(data.test_labels, default, metric="f1"),
        "default, faults excluded": anomaly_score(data.test_labels, cleaned, metric="f1"),
        "tuned": tuned.score(data.test, data.test_labels),
        "best possible": np.max(2 * precision * recall / (precision + recall).clip(1e-12)),
    }
    return figures | {"tuned / best": figures["tuned"] / figures["best possible"]}


def judge_search(case, seed):
    """Fit on the history, choose on the first half of the incidents, and judge on the rest."""
    labels = case.test_labels.to_numpy(float, na_value=np.nan)
    (starts,) = np.nonzero(np.diff((labels == 1).astype(int)) == 1)
    middle = len(starts) // 2
    last_early = np.flatnonzero(labels[: starts[middle]] == 1)[-1]
    cut, n_train = (last_early + starts[middle]) // 2 + 1, len(case.train)

    def later(detector, *_):
        decision = detector.decision_function(case.test)[cut:]
        return anomaly_score(labels[cut:], decision, metric="average_precision")

    scoring = {
        "with labels": lambda detector, X, y: detector.score(X, y),
        "without labels": lambda detector, X, y: detector.score(X),
        "later": later,  # reported only: it has no part in either choice
    }
    search = GridSearchCV(
        AdaptiveSTGraphDetector(random_state=seed),
        GRID,
        scoring=scoring,
        cv=[np.split(np.arange(n_train + cut), [n_train])],
        refit=False,
        error_score="raise",
    ).fit(pd.concat([case.train, case.test]), np.append(np.zeros(n_train), labels))
    results = pd.DataFrame({name: search.cv_results_[f"mean_test_{name}"] for name in scoring})
    return pd.DataFrame(search.cv_results_["params"]).join(results)


def summarise(grids):
    """One case's average precision on later rows, as the mean over its seeds."""
    by_seed = grids.groupby("seed")
    chosen = {way: grids.loc[by_seed[way].idxmax()] for way in ("with labels", "without labels")}
    return pd.Series(
        {
            "grid mean": grids.later.mean(),
            **{way: rows.later.mean() for way, rows in chosen.items()},
            "best": by_seed.later.max().mean(),
            "seed spread": grids.groupby(list(GRID)).later.std().mean(),
            **{f"windows {way}": rows.window_length.tolist() for way, rows in chosen.items()},
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["threshold", "search"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--systems", type=int, help="simulated ones: 8, or 1 for the search")
    parser.add_argument("--real", nargs="*", default=REAL_CASES, help="cases for the search")
    args = parser.parse_args()
    if args.study == "threshold":
        rows = pd.DataFrame(judge_threshold(n, args.seeds[0]) for n in range(args.systems or 8))
        print(rows.agg(["mean", "min"]).round(3).to_string())
        return
    cases = {f"simulated {system}": simulated(system) for system in range(args.systems or 1)}
    cases |= {f"{name} faults": with_faults(shape) for name, shape in FAULT_SHAPES.items()}
    cases |= {name: fetch_case(name) for name in args.real}
    table = {}
    for name, case in cases.items():
        grids = [judge_search(case, seed).assign(seed=seed) for seed in args.seeds]
        table[name] = summarise(pd.concat(grids, ignore_index=True))
    table = pd.DataFrame(table).T.infer_objects()
    table.loc["mean"] = table.mean(numeric_only=True)
    print(table.round(4).to_string(na_rep=""))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

"""Accuracy and blame on the real cases of skstgcl.datasets, beside other detectors.

Each detector is fitted on a case's history without labels. A suite's figure is the mean of its
cases, and the last column is the mean of the suites. docs/datasets.md defines the measures.
"""

import argparse
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from baro.root_cause_analysis import robust_scorer
from peers import make_peers
from scipy import ndimage
from threadpoolctl import threadpool_limits

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.datasets import fetch_case, list_cases
from skstgcl.model_selection import anomaly_score

EARLY_ROWS = 5
MIN_DURATION, COOLDOWN = 2, 10  # the defaults of ``incidents``
TITLES = {
    "average_precision": "Rows: average precision",
    "f1": "Rows: F1 at the detector's own threshold",
    "normal_flagged": "Rows: share of the normal ones flagged",
    "page_recall": "Pages: share of the labelled incidents that page",
    "page_precision": "Pages: share that belong to a labelled incident",
    "page_f1": "Pages: F1",
    "blame": "Blame: share of an incident's k culprits among the first k nodes",
}


def page_rows(model, case, is_flagged):
    """The row at which each incident starts. Peers get the detector's rules for joining alarms."""
    if hasattr(model, "incidents"):
        return case.test.index.searchsorted(model.incidents(case.test).start)
    rows = pd.Series(np.flatnonzero(is_flagged))
    joined = rows.groupby((rows.diff() > COOLDOWN + 1).cumsum())
    return joined.first()[joined.size() >= MIN_DURATION].to_numpy(int)


def page_measures(pages, labels):
    is_in_time, n_caught = np.zeros(len(labels), bool), 0
    incidents = ndimage.find_objects(ndimage.label(labels == 1)[0])
    for (rows,) in incidents:
        in_time = slice(max(rows.start - EARLY_ROWS, 0), rows.stop)
        is_in_time[in_time] = True
        n_caught += any(in_time.start <= page < in_time.stop for page in pages)
    n_true, n_false = is_in_time[pages].sum(), (~is_in_time & (labels == 0))[pages].sum()
    recall, precision = n_caught / len(incidents), n_true / max(n_true + n_false, 1)
    f1 = 2 * recall * precision / (recall + precision) if n_caught else 0.0
    return {"page_recall": recall, "page_precision": precision, "page_f1": f1}


def detection(model, case):
    labels = case.test_labels.to_numpy(float, na_value=np.nan)
    decision = model.decision_function(case.test)
    measures = {m: anomaly_score(labels, decision, metric=m) for m in ("average_precision", "f1")}
    measures["normal_flagged"] = np.mean(decision[labels == 0] < 0)
    return measures | page_measures(page_rows(model, case, decision < 0), labels)


def rank_by_detector(detector, case, start, end):
    return detector.explain(case.test, start, end).nodes.index


def rank_by_z_score(case, start, end):
    spread = case.train.std().where(lambda spread: spread > 0)
    sizes = ((case.test[start:end] - case.train.mean()) / spread).abs().max()
    return sizes.sort_values(ascending=False).index.get_level_values(0).unique()


def rank_by_baro(case, start, end):
    """BARO's RobustScorer, with the history as its normal rows. It takes no missing values."""
    rows = pd.concat([case.train, case.test[start:end]]).fillna(case.train.median()).fillna(0)
    numbered = rows.set_axis(list(map(str, range(rows.shape[1]))), axis=1)
    ranks = robust_scorer(numbered, anomalies=[len(case.train)])["ranks"]
    return rows.columns.take(list(map(int, ranks))).get_level_values(0).unique()


def blame(rank, case):
    shares = [
        np.isin(culprits, rank(case, start, end)[: len(culprits)]).mean()
        for start, end, culprits, _ in case.incidents.itertuples(index=False)
    ]
    return {"blame": np.mean(shares)}


def judge(case, seed, args):
    """Yield each model's name with some of its measures."""
    detector = AdaptiveSTGraphDetector(random_state=seed).fit(case.train)
    if case.test_labels is not None:
        yield "skstgcl", detection(detector, case)
        for name, peer in make_peers(seed, args.lstmad_epochs).items():
            if args.peers is None or name in args.peers:
                yield name, detection(peer.fit(case.train), case)
    if case.incidents is not None:
        guided = detector  # where no calls are known, so that the two rows cover the same suites
        if case.graph is not None:
            guided = AdaptiveSTGraphDetector(graph=case.graph, random_state=seed).fit(case.train)
        yield "skstgcl", blame(partial(rank_by_detector, detector), case)
        yield "skstgcl with known calls", blame(partial(rank_by_detector, guided), case)
        yield "BARO", blame(rank_by_baro, case)
        yield "z-score", blame(rank_by_z_score, case)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["*"], help="such as boutique or asd/server-1")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--peers", nargs="*", choices=list(make_peers(0, 1)), help="default: all")
    parser.add_argument("--lstmad-epochs", type=int, default=50, help="50 is PyOD's default")
    parser.add_argument("--output", type=Path, default=Path("results"))
    args = parser.parse_args()
    names = [
        name
        for name in list_cases()
        if any(fnmatch(name, pattern) or name.startswith(f"{pattern}/") for pattern in args.cases)
    ]
    if not names:
        parser.error(f"no such case; choose from {', '.join(list_cases())}")
    args.output.mkdir(parents=True, exist_ok=True)

    with threadpool_limits(1):
        rows = pd.DataFrame(
            {"model": model, "suite": case.name.split("/")[0], "case": case.name, "seed": seed}
            | measures
            for case in map(fetch_case, names)
            for seed in args.seeds
            for model, measures in judge(case, seed, args)
        )
    rows = rows.groupby(["model", "suite", "case", "seed"], sort=False).first()
    rows.to_csv(args.output / "real.csv")
    for measure in rows:
        table = rows[measure].dropna().groupby(["model", "suite"], sort=False).mean()
        table = table.unstack(sort=False).assign(mean=lambda suites: suites.mean(axis=1))
        print(TITLES[measure], table.round(3).rename_axis(None).to_string(), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()

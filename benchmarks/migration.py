"""What converting costs a saved model, on real cases.

Run ``save FOLDER`` with an earlier release, and then ``compare FOLDER`` with this one. The cases
are folders that each hold train.parquet, test.parquet and labels.parquet, as SUITE/CASE.
"""

import argparse
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from skstgcl import AdaptiveSTGraphDetector


def save(case, stem):
    train, test = (pd.read_parquet(case / f"{part}.parquet") for part in ("train", "test"))
    detector = AdaptiveSTGraphDetector(random_state=0).fit(train)
    joblib.dump(detector, f"{stem}.joblib")
    np.savez(f"{stem}.npz", scores=detector.score_samples(test), offset=detector.offset_)


def compare(case, stem):
    labels = pd.read_parquet(case / "labels.parquet")["label"].to_numpy(float, na_value=np.nan)
    saved, is_known = np.load(f"{stem}.npz"), ~np.isnan(labels)
    before = saved["scores"] - saved["offset"]
    after = joblib.load(f"{stem}.joblib").decision_function(pd.read_parquet(case / "test.parquet"))
    row = {"suite": case.parent.name, "case": case.name}
    for when, decision in {"before": before, "after": after}.items():
        row[f"ap_{when}"] = average_precision_score(labels[is_known], -decision[is_known])
        row[f"alarms_{when}"] = (decision[labels == 0] < 0).mean()
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["save", "compare"])
    parser.add_argument("folder", type=Path, help="for the models and their scores")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--suites", nargs="+", default=["smd", "asd", "jumpstarter", "boutique"])
    args = parser.parse_args()
    cases = [case for suite in args.suites for case in sorted((args.data / suite).glob("*/"))]
    stems = [args.folder / f"{case.parent.name}-{case.name}" for case in cases]
    if args.action == "save":
        args.folder.mkdir(parents=True, exist_ok=True)
        for case, stem in zip(cases, stems, strict=True):
            save(case, stem)
        return
    table = pd.DataFrame(map(compare, cases, stems)).set_index(["suite", "case"])
    print(table.round(3).to_string(), table.groupby("suite").mean().round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()

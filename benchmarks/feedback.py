"""Time what many verdicts add to an explanation of a large system, in milliseconds."""

import argparse
import tempfile
import timeit
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from skstgcl import AdaptiveSTGraphDetector, Feedback
from skstgcl.datasets import make_cloud_metrics
from skstgcl.feedback._effects import informed
from skstgcl.feedback._signature import Signature


def explanation_of_a_fault(n_services):
    data = make_cloud_metrics(n_services, n_train=200, n_test=40, anomaly_ratio=0, random_state=0)
    detector = AdaptiveSTGraphDetector(max_epochs=0, random_state=0).fit(data.train)
    X = data.test.copy()
    X.loc[X.index[30:], (detector.nodes_[-1], "latency")] *= 10
    return detector.explain(X, X.index[30])


def verdicts(explanation, n_verdicts, are_alike):
    """Half confirm and half dismiss. No dismissal is long enough, so each has to be looked at."""
    rng, feedback, services = np.random.default_rng(0), Feedback(), explanation.nodes.index.tolist()
    signature = replace(Signature.of(explanation), minutes=1.0)
    for number in range(n_verdicts):
        shift = 0 if are_alike else rng.integers(len(services))
        symptoms = tuple(
            symptom._replace(service=services[services.index(symptom.service) - shift])
            for symptom in signature.symptoms
        )
        moved = replace(signature, symptoms=symptoms)
        if number < n_verdicts / 2:
            feedback._give("confirmed", moved, (services[rng.integers(len(services))],), "")
        else:
            feedback._give("dismissed", moved, (), "")
    return feedback


def time_calls(explanation, feedback, path):
    calls = {
        "added to an explanation": lambda: informed(explanation, feedback),
        "similar": lambda: feedback.similar(explanation),
        "save": lambda: feedback.save(path),
        "load": lambda: Feedback.load(path),
    }
    return {name: min(timeit.repeat(call, number=1, repeat=3)) for name, call in calls.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--services", type=int, default=2000)
    parser.add_argument("--verdicts", type=int, default=10_000)
    args = parser.parse_args()
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        explanation = explanation_of_a_fault(args.services)
        seconds = {
            name: time_calls(
                explanation, verdicts(explanation, args.verdicts, are_alike), Path(folder, name)
            )
            for name, are_alike in [("spread over the services", False), ("all alike", True)]
        }
    print((1000 * pd.DataFrame(seconds)).round(1).to_string())


if __name__ == "__main__":
    main()

"""Blame on the real cases of skstgcl.datasets, when each incident is confirmed once it is over."""

import argparse

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from skstgcl import AdaptiveSTGraphDetector, Feedback
from skstgcl.datasets import fetch_case, list_cases
from skstgcl.feedback._effects import informed

ONE_IN = 5


def blame(incidents, confirms=True, first_mistake=None):
    """A mistake names the innocent services that are blamed most."""
    feedback, shares = Feedback(), []
    for number, (explanation, culprits) in enumerate(incidents):
        ranked = informed(explanation, feedback).nodes.index
        shares.append(ranked[: len(culprits)].isin(culprits).mean())
        if number % ONE_IN == first_mistake:
            culprits = ranked[~ranked.isin(culprits)][: len(culprits)].tolist() or culprits
        if confirms:
            feedback.add(explanation, culprits)
    return np.mean(shares)


def judge(case):
    detector = AdaptiveSTGraphDetector(graph=case.graph, random_state=0).fit(case.train)
    incidents = [
        (detector.explain(case.test, start, end), culprits)
        for start, end, culprits, _ in case.incidents.sort_values("end").itertuples(index=False)
    ]
    return {
        "no verdicts": blame(incidents, confirms=False),
        "right verdicts": blame(incidents),
        "one in five wrong": np.mean([blame(incidents, first_mistake=n) for n in range(ONE_IN)]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help="such as petshop; default: all")
    suites = parser.parse_args().suites
    names = [name for name in list_cases() if not suites or name.split("/")[0] in suites]
    with threadpool_limits(1):
        rows = {c.name: judge(c) for c in map(fetch_case, names) if c.incidents is not None}
    if not rows:
        parser.error("no such suite has known culprits")
    table = pd.DataFrame(rows).T.groupby(lambda name: name.split("/")[0]).mean()
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()

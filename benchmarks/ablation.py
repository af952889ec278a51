"""Accuracy on real cases with one part of the model removed.

Each variant trains as long as the full detector, and calibrates and sets its threshold itself.
"""

import argparse
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from cases import labelled_cases
from measures import measure

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.nn import AdaptiveGraph, SpaceTimeAttention


def only_itself(deviation, calls):
    nodes = np.arange(deviation.shape[2])[:, None]
    return nodes, np.ones(nodes.shape), np.zeros(nodes.shape, bool)


def constant_similarity(graph, signal, memory):
    return torch.ones_like(signal) * graph.edge_weight.sign()


VARIANTS = {
    "full": nullcontext(),
    "no-graph": patch("skstgcl._training.network.choose_neighbours", only_itself),
    "static-graph": patch.object(AdaptiveGraph, "similarity", constant_similarity),
    "no-attention": patch.object(SpaceTimeAttention, "forward", lambda _, x, *__: 0 * x),
    "no-infonce": patch("skstgcl._training.net.CONTRAST_WEIGHT", 0.0),
    "untrained": patch("skstgcl._training.net._fit"),
}


def judge(case, seed):
    detector = AdaptiveSTGraphDetector(random_state=seed).fit(case.train)
    return {"suite": case.suite} | measure(detector, case)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    args = parser.parse_args()
    torch.set_num_threads(1)
    for name in args.variants:
        with VARIANTS[name]:
            rows = [
                judge(case, seed) for case in labelled_cases(args.folder) for seed in args.seeds
            ]
        suites = pd.DataFrame(rows).groupby("suite").mean()
        suites.loc["mean"] = suites.mean()
        print(suites.rename_axis(name).round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()

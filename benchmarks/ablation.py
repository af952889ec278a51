"""Accuracy with one part of the network removed, on simulated or on real cases.

Each variant but the untrained one has the full training budget. Each calibrates itself.
"""

import argparse

import pandas as pd
from cases import cases_for
from joblib import Parallel, delayed
from measures import measure
from options import parse_experiment
from threadpoolctl import threadpool_limits

from skstgcl import AdaptiveSTGraphDetector
from skstgcl.nn.network import ServiceNetwork
from skstgcl.nn.spatiotemporal import STGraphNetwork
from skstgcl.nn.weights import ARCHITECTURES


class NoGraph(STGraphNetwork):
    has_edges = uses_graph = False


class NoConvolution(STGraphNetwork):
    uses_graph = False


class FixedGraph(STGraphNetwork):
    make_graph = ServiceNetwork.make_graph


class NoAttention(STGraphNetwork):
    encode = STGraphNetwork.recur


class NoInfoNCE(STGraphNetwork):
    contrast_weight = 0.0


VARIANTS = {
    "full": STGraphNetwork,
    "no-graph": NoGraph,
    "no-convolution": NoConvolution,
    "static-graph": FixedGraph,
    "no-attention": NoAttention,
    "no-infonce": NoInfoNCE,
    "untrained": STGraphNetwork,
}


class Variant(AdaptiveSTGraphDetector):
    def _architecture(self):
        ARCHITECTURES[self.name] = VARIANTS[self.name]
        return self.name


def judge(name, case, seed, quick):
    detector = Variant(random_state=seed)
    detector.name = name
    if quick or name == "untrained":
        detector.max_epochs = int(name != "untrained")
    row = {"variant": name, "suite": case.suite, "case": case.name, "seed": seed}
    with threadpool_limits(1):
        return row | measure(detector.fit(case.train), case)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="real cases; by default, simulated ones")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    args = parse_experiment(parser)
    rows = pd.DataFrame(
        Parallel(args.jobs)(
            delayed(judge)(name, case, seed, args.quick)
            for seed in args.seeds
            for case in cases_for(args, seed)
            for name in args.variants
        )
    )
    rows.to_csv(args.output / f"ablation-{'real' if args.folder else 'simulated'}.csv", index=False)
    suites = rows.drop(columns=["case", "seed"]).groupby(["variant", "suite"], sort=False).mean()
    print(suites.groupby("variant", sort=False).mean().round(3).to_string(), end="\n\n")
    by = "suite" if args.folder else "seed"
    parts = rows.pivot_table("average_precision", "variant", by, sort=False)
    print(parts.round(3).to_string())


if __name__ == "__main__":
    main()

"""Joining the groups' answers into one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from skstgcl._incidents.explanation import Explanation


def merge_scores(scores: Sequence[np.ndarray], offsets: Sequence[float]) -> np.ndarray:
    """The score of the group that is worst against its own threshold, moved to the mean one."""
    margins = np.array(scores) - np.array(offsets)[:, None]
    return margins.min(axis=0) + np.mean(offsets)


def merge_explanations(parts: Sequence[Explanation]) -> Explanation:
    nodes = pd.concat([part.nodes for part in parts]).sort_values(ascending=False, kind="stable")
    metrics = pd.concat([part.metrics for part in parts])
    order = np.argsort(-metrics.to_numpy(), kind="stable")
    details = pd.concat([part.details for part in parts])
    silent = [node for part in parts for node in part.silent]
    dead = [node for part in parts for node in part.dead]
    ranked = {"nodes": nodes, "metrics": metrics.iloc[order], "details": details.iloc[order]}
    return replace(parts[0], **ranked, silent=silent, dead=dead)


def merge_leaders(leaders: Sequence[pd.Series], margins: Sequence[np.ndarray]) -> pd.Series:
    """For each row, the leading node of the group that is worst against its own threshold."""
    names = np.array([part.to_numpy() for part in leaders], dtype=object)
    worst = np.where(pd.isna(names), np.inf, margins).argmin(axis=0)
    chosen = names[worst, np.arange(len(worst))]
    return pd.Series(chosen, leaders[0].index, dtype=object, name="node")

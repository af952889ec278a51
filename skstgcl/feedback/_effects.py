"""What verdicts change: the blame of a later incident, and whether it pages."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import pandas as pd

from skstgcl._incidents.explanation import Explanation, Informer, Precedent
from skstgcl._validation.names import Name
from skstgcl.feedback._signature import Signature
from skstgcl.feedback._store import Feedback
from skstgcl.feedback._verdict import Verdict

_LEAST_SIMILARITY = 0.5
_POWER = 3  # of a similarity, so that a near twin outweighs a likeness
_CLEARLY = 1.5  # times as large, or as long

Matches = list[tuple[Verdict, float]]


def informed(explanation: Explanation, feedback: Feedback | None) -> Explanation:
    """With the blame that confirmed incidents correct, and the one that it resembles."""
    if not feedback:
        return explanation
    signature = Signature.of(explanation)
    matches = feedback._index.nearest(signature, _LEAST_SIMILARITY)
    confirmed = [match for match in matches if match[0].kind == "confirmed"]
    excuse = None if signature.has_dead_service else _excuse(signature, matches)
    if not (named := excuse or next(iter(confirmed), None)):
        return explanation
    verdict, similarity = named
    said = verdict.id, verdict.kind, verdict.signature.start, verdict.culprits, verdict.note
    nodes = explanation.nodes
    # A verdict whose culprits are all gone could only take blame away.
    if votes := [match for match in confirmed if any(c in nodes.index for c in match[0].culprits)]:
        explanation = replace(explanation, nodes=_corrected(nodes, votes), unaided=nodes)
    return replace(explanation, resembles=Precedent(*said, similarity))


def informer(feedback: Feedback | None) -> Informer | None:
    """None while there is no verdict, which spares the work of asking."""
    return partial(informed, feedback=feedback) if feedback else None


def _corrected(nodes: pd.Series, confirmed: Matches) -> pd.Series:
    """Repeat the correction that people made: their culprits, less what the metrics blamed then.

    So a verdict that agreed with the metrics does not overrule them now. The nearest verdicts are
    averaged, so that right ones outweigh one that is wrong.
    """
    nearest, total = confirmed[0][1] ** _POWER, 0.0
    corrections: dict[Name, float] = defaultdict(float)
    for verdict, similarity in confirmed:
        if (weight := similarity**_POWER) < nearest / 2:
            break
        total += weight
        for culprit in verdict.culprits:
            corrections[culprit] += weight
        for suspect, share in verdict.signature.suspects:
            corrections[suspect] -= weight * share
    mean = pd.Series(corrections, dtype=float).reindex(nodes.index, fill_value=0) / total
    moved = (nodes + nearest * nodes.max() * mean).rename(nodes.name)
    return moved.sort_values(ascending=False, kind="stable").clip(0)


def _excuse(signature: Signature, matches: Matches) -> tuple[Verdict, float] | None:
    """The nearest dismissal that covers an incident, unless a confirmed one is nearer."""
    decisive = [(s[:3], s.change) for s in signature.symptoms if s.is_decisive]
    for verdict, similarity in matches:
        if verdict.kind == "confirmed":
            break
        dismissed = verdict.signature
        if (
            signature.service == dismissed.service
            and signature.minutes <= _CLEARLY * dismissed.minutes
            and all(size <= _CLEARLY * dismissed.changes.get(key, -1) for key, size in decisive)
        ):
            return verdict, similarity
    return None

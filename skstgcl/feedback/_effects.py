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
_WEIGHT = 2.0  # of a twin's verdict, against the most blame that the metrics give
_CLEARLY = 1.5  # times as large, or as long

Matches = list[tuple[Verdict, float]]


def informed(explanation: Explanation, feedback: Feedback | None) -> Explanation:
    """With the blame that confirmed incidents add, and the one that it resembles."""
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
    nodes = _blame(explanation.nodes, confirmed) if confirmed else explanation.nodes
    return replace(explanation, nodes=nodes, resembles=Precedent(*said, similarity))


def informer(feedback: Feedback | None) -> Informer | None:
    """None while there is no verdict, which spares the work of asking."""
    return partial(informed, feedback=feedback) if feedback else None


def _blame(nodes: pd.Series, confirmed: Matches) -> pd.Series:
    """The nearest verdicts vote, so that right ones outweigh one that is wrong."""
    nearest, total = confirmed[0][1] ** _POWER, 0.0
    votes: dict[Name, float] = defaultdict(float)
    for verdict, similarity in confirmed:
        if (weight := similarity**_POWER) < nearest / 2:
            break
        total += weight
        for culprit in verdict.culprits:
            votes[culprit] += weight
    shares = pd.Series(votes, dtype=float).reindex(nodes.index, fill_value=0) / total
    raised = nodes + _WEIGHT * nearest * nodes.max() * shares
    return raised.rename(nodes.name).sort_values(ascending=False, kind="stable")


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

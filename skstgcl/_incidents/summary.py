"""The one wording of an incident, short enough to be read on a phone."""

from typing import Any

import numpy as np

from skstgcl import _constants as constants
from skstgcl._incidents.episode import Episode
from skstgcl._incidents.explanation import Explanation
from skstgcl._incidents.quantities import Unit, moment, roughly
from skstgcl._scoring.chain import FROZEN, NEW_ERRORS, SILENT
from skstgcl._scoring.model import Model
from skstgcl._validation.kinds import BACKLOG, ERRORS, KINDS, column
from skstgcl._validation.names import PLAIN_METRIC, Name

_MOST_NAMED = 3
_LEAST_SUSPICION = 0.1  # of the leader's blame
_STALE = {"silent": "has stopped reporting", "frozen": "keeps reporting the same values"}
_HARMS = {
    "latency": "{} is slow",
    "errors": "{} is failing",
    "success": "{} is failing",
    "capacity": "{} has lost capacity",
    "traffic": "{} has lost traffic",
    "space": "{} is running out of room",
    "headroom": "{} is running out of room",
    "backlog": "work is piling up in {}",
    "hit_ratio": "{} is missing its cache",
    "silent": "{} may be down",
    "frozen": "{} may be stuck",
}


def headline(model: Model, episode: Episode, explanation: Explanation) -> str:
    """What is wrong in the service that is most to blame, at its worst."""
    schema, details, service = model.schema, explanation.details, explanation.nodes.index[0]
    place = int((details.index.get_level_values(0) == service).argmax())
    series, worst = details.index[place], details.iloc[place]
    if worst.direction in _STALE:
        return f"{service} {_STALE[worst.direction]}"
    subject = service if series[1] == PLAIN_METRIC else f"{service}: {series[1]}"
    if series not in schema.series_index:  # errors that the fit never saw
        return f"{subject} {Unit.named(series[1], ERRORS).change(worst.observed, worst.expected)}"
    cell = divmod(int(schema.cells[schema.series_index.get_loc(series)]), len(schema.nodes))
    change = Unit.of(model, cell).change(worst.observed, worst.expected)
    return f"{subject} {change}{_share_of_requests(model, episode, cell)}"


def circumstances(
    model: Model, episode: Episode, explanation: Explanation, start: Any, minutes_left: float
) -> str:
    """Since when, why it is urgent, the second suspect, and who else suffers."""
    blame = explanation.nodes
    leader = model.schema.nodes.index(blame.index[0])
    sentences = [f"Since {moment(start)}.", _urgency(model, episode, leader)]
    if minutes_left < np.inf:
        when = f"in about {roughly(minutes_left)}" if minutes_left >= 1 else "at any moment"
        sentences.append(f"It runs out {when}.")
    if len(blame) > 1 and blame.iloc[1] > _LEAST_SUSPICION * blame.iloc[0]:
        sentences.append(f"Second suspect: {blame.index[1]}.")
    return " ".join(sentences + _victims(model, episode, leader))


def _share_of_requests(model: Model, episode: Episode, cell: tuple[int, int]) -> str:
    (metrics, nodes), (requests, _) = model.system.errors_and_requests
    for metric in requests[(metrics == cell[0]) & (nodes == cell[1])]:
        failed, total = episode.totals.at_worst[0][cell], episode.totals.means[0, metric, cell[1]]
        is_counter = model.baseline.transform.is_counter[:, cell[1]]
        if 0 < failed <= total and is_counter[metric] == is_counter[cell[0]]:
            return f", about {Unit('percent', 100).write(failed / total, 2)} of its requests"
    return ""


def _urgency(model: Model, episode: Episode, leader: int) -> str:
    if not episode.is_urgent:
        return "It is unusual, but has done no harm that needs a page."
    harm = episode.totals.harm * episode.has_owned
    node = leader if harm[:, leader].max() >= 1 else int(harm.max(axis=0).argmax())
    channel = int(harm[:, node].argmax()) - len(harm)
    kind = {NEW_ERRORS: KINDS[ERRORS], SILENT: "silent", FROZEN: "frozen"}.get(channel)
    kind = kind or KINDS[model.system.kind_grid[channel - NEW_ERRORS, node]]
    reason = _HARMS.get(kind, "{} is far outside its usual range")
    return f"It is urgent because {reason.format(model.schema.nodes[node])}."


def _victims(model: Model, episode: Episode, leader: int) -> list[str]:
    """Where the calls are not known, any service that it has harmed."""
    kinds, graph, totals = model.system.channel_kinds, model.system.call_graph, episode.totals
    is_felt = (column("is_outage", kinds) | (kinds == BACKLOG)) & episode.has_owned[:SILENT]
    worst = (totals.worst[:SILENT] * is_felt).max(axis=0)
    suffers = (worst > 1 / constants.HOLD) | ((totals.harm[:SILENT] * is_felt).max(axis=0) >= 1)
    suffers[leader], title = False, "Also affected"
    if graph.is_known[leader]:
        suffers, title = suffers & graph.above(leader), "Callers that suffer"
    names = [model.schema.nodes[n] for n in np.argsort(-worst, kind="stable") if suffers[n]]
    return [f"{title}: {_some(names)}."] if names else []


def _some(names: list[Name]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(map(str, names[:_MOST_NAMED])) + f" and {more} more" * (more > 0)

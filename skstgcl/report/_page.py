"""The page: what the detector finds, put into the template."""

from collections.abc import Iterator
from importlib import resources
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from skstgcl import AdaptiveSTGraphDetector, __version__
from skstgcl.report import _pictures
from skstgcl.streaming import Incident

_MOST_DETAILED = 10
_MOST_BLAMED = 5
_ROWS_PER_UPDATE = 2000


def render_report(detector: AdaptiveSTGraphDetector, X: pd.DataFrame, *, title: str = "") -> str:
    """Describe ``X`` in one HTML page that runs no script and loads nothing.

    It shows the score through time, each service's score, every incident, the blame and the
    observed against the expected values for the ten worst, and the learned graph.

    Parameters
    ----------
    detector : AdaptiveSTGraphDetector
        A fitted detector.
    X : pandas.DataFrame
        The rows to report on, on a ``DatetimeIndex``.
    title : str, optional
        What the rows are, such as their file's name.

    Returns
    -------
    str
        The page. Save it as UTF-8.
    """
    if not isinstance(getattr(X, "index", None), pd.DatetimeIndex):
        raise ValueError("A report needs a frame with a DatetimeIndex.")
    scores: list[np.ndarray] = []
    records, worst = [], dict[int, Incident]()
    for number, incident in enumerate(_follow(detector, X, scores), start=1):
        records.append(_record(number, incident))
        worst[number] = incident
        if len(worst) > _MOST_DETAILED:  # an explanation is as large as a row of X
            del worst[min(worst, key=lambda key: worst[key].severity)]
    incidents = pd.DataFrame(records, columns=["start", "end", "severity", "nodes"])
    score = pd.Series(np.concatenate(scores), X.index)
    observed, expected = detector.observed_and_expected(X)

    details = [
        records[number - 1]
        | _blame(incident)
        | {"picture": _pictures.deviations(observed, expected, incident)}
        for number, incident in sorted(worst.items(), key=lambda item: -item[1].severity)
    ]
    if details:
        leader = max(worst.values(), key=lambda incident: incident.severity)
        at, blame = leader.end, leader.explanation.nodes
    else:
        at, blame = X.index[-1], pd.Series(0.0, detector.nodes_)
    n_seen = observed.count().groupby(level=0, sort=False).sum()

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"time": lambda time: f"{time:%Y-%m-%d %H:%M:%S}", "number": _number}
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        title=title,
        version=__version__,
        index=X.index,
        n_services=len(detector.nodes_),
        n_flagged=int((score < detector.offset_).sum()),
        silent=list(n_seen.index[n_seen == 0]),
        incidents=records,
        details=details,
        detailed=set(worst),
        timeline=_pictures.timeline(detector, score, incidents, detector.node_scores(X)),
        graph=_pictures.graph(detector.adjacency(X, at), blame) if len(blame) > 1 else None,
        graph_time=at,
    )


def _follow(
    detector: AdaptiveSTGraphDetector, X: pd.DataFrame, scores: list[np.ndarray]
) -> Iterator[Incident]:
    """A stream gives the scores and every explanation in one pass; ``explain`` takes one each."""
    stream = detector.stream()
    for first in range(0, len(X), _ROWS_PER_UPDATE):
        scores.append(stream.update(X.iloc[first : first + _ROWS_PER_UPDATE]))
        yield from (event for event in stream.events if event.status == "closed")
    if ongoing := stream.incident:
        yield ongoing


def _record(number: int, incident: Incident) -> dict[str, Any]:
    fields = ["start", "end", "severity", "nodes", "metrics", "status"]
    return {"number": number} | {name: getattr(incident, name) for name in fields}


def _blame(incident: Incident) -> dict[str, Any]:
    nodes, details = incident.explanation.nodes, incident.explanation.details
    shares = nodes.iloc[:_MOST_BLAMED] / max(nodes.sum(), 1e-12)
    return {
        "shares": list(shares[shares >= 0.005].items()),
        "series": list(details.iloc[:_MOST_BLAMED].dropna(subset="observed").itertuples()),
        "silent": incident.explanation.silent,
    }


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"

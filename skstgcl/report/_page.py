"""The page: what the detector finds, put into the template."""

from importlib import resources
from typing import Any

import jinja2
import pandas as pd

from skstgcl import AdaptiveSTGraphDetector, Feedback, __version__
from skstgcl._frontend.decisions import Decisions
from skstgcl._validation.clock import Clock
from skstgcl.plotting._deviations import SeriesValues
from skstgcl.report import _pictures, _wording
from skstgcl.report._coverage import Coverage
from skstgcl.report._findings import Findings, leading_details
from skstgcl.streaming import Incident

_MOST_BLAMED = 5
_MOST_DRAWN = 4
_LEAST_SHARE = 0.02


def render_report(
    detector: AdaptiveSTGraphDetector,
    X: pd.DataFrame,
    *,
    title: str = "",
    min_duration: Any = 2,
    cooldown: Any = 10,
    maintenance: Any = None,
    feedback: Feedback | None = None,
) -> str:
    """Describe ``X`` in one HTML page that runs no script and loads nothing.

    It shows the score through time, each service's score, every incident, the blame and the
    observed against the expected values for the ten worst, and the learned graph. It also says
    what was not seen: holes in the data, silent services, and series that were not scored. Pages
    come before notices. A watcher's model brings what was accepted, and its maintenance windows.

    Parameters
    ----------
    detector : AdaptiveSTGraphDetector or GroupedDetector
        A fitted detector.
    X : pandas.DataFrame
        The rows to report on, on a ``DatetimeIndex``.
    title : str, optional
        What the rows are, such as their file's name.
    min_duration, cooldown : int or duration
        As for the detector's ``incidents``.
    maintenance : frame or list, optional
        Windows of planned work, as for the detector's ``incidents``.
    feedback : Feedback, optional
        Verdicts on incidents, as for the detector's ``incidents``.

    Returns
    -------
    str
        The page. Save it as UTF-8.
    """
    if not isinstance(getattr(X, "index", None), pd.DatetimeIndex) or not len(X):
        raise ValueError("A report needs a frame with a DatetimeIndex, and at least one row.")
    decisions = Decisions.of(detector)
    stream = decisions.stream(
        detector,
        min_duration=min_duration,
        cooldown=cooldown,
        maintenance=maintenance,
        feedback=feedback,
    )
    findings, windows = Findings.of(stream, X, decisions), stream.maintenance.itertuples()
    values = SeriesValues(detector, X)
    step = _step(detector, X.index)
    coverage = Coverage.of(values.observed, detector.metric_kinds_, step, findings.unscored)

    def detail(incident: Incident) -> dict[str, Any]:
        nodes = incident.explanation.nodes
        shares = nodes.iloc[:_MOST_BLAMED] / max(nodes.sum(), 1e-12)
        series = leading_details(incident, _MOST_BLAMED, _LEAST_SHARE)
        drawn = values.of(series.index[:_MOST_DRAWN])
        return {
            "shares": list(shares[shares >= _LEAST_SHARE].items()),
            "series": list(series.itertuples()),
            "silent": incident.explanation.silent,
            "picture": _pictures.deviations(*drawn, incident),
        }

    worst = [(entry, entry.incident) for entry in findings.worst if entry.incident]
    at, blame = X.index[-1], pd.Series(0.0, detector.nodes_)
    if worst:
        # A group's incident ranks only its own services.
        at, blame = worst[0][1].end, blame.add(worst[0][1].explanation.nodes, fill_value=0)
    has_graph = len(blame) > 1 and hasattr(detector, "adjacency")

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= _wording.FILTERS
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        title=title,
        version=__version__,
        index=X.index,
        step=step,
        n_services=len(detector.nodes_),
        n_flagged=int((findings.scores < detector.offset_).sum()),
        coverage=coverage,
        windows=[w for w in windows if w.start <= X.index[-1] and w.end >= X.index[0]],
        incidents=findings.entries,
        details=[(entry, detail(incident)) for entry, incident in worst],
        timeline=_pictures.timeline(
            detector, findings.scores, findings.incidents, detector.node_scores(X)
        ),
        graph=_pictures.graph(detector.adjacency(X, at), blame) if has_graph else None,
        graph_time=at,
    )


def _step(detector: Any, index: pd.DatetimeIndex) -> pd.Timedelta:
    """That of the fit if it had one, since rows that are mostly holes do not show theirs."""
    fitted = next(iter(getattr(detector, "detectors_", {None: detector}).values()))
    step = fitted._model.clock.step or (Clock.learn(index).step if len(index) > 1 else 60)
    return pd.Timedelta(seconds=step)

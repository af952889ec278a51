"""From the history in Prometheus to a model, and a stream that is ready to go on."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, field

import pandas as pd

from skstgcl import AdaptiveSTGraphDetector
from skstgcl._frontend.decisions import Decisions
from skstgcl._frontend.summary import summarize
from skstgcl.streaming import Stream
from skstgcl.watch import feed, intake, planned, review
from skstgcl.watch.blind_spots import Memory
from skstgcl.watch.source import Source

LEAST_ROWS = 200
"""That a series must have lived, or half of a shorter history, before it is learned."""

_WARM_UP_ROWS, _WARM_UP = 32, pd.Timedelta(minutes=10)


class TooLittleHistory(ConnectionError):
    """As with a server that is down, waiting may mend it."""


@dataclass
class Trained:
    detector: AdaptiveSTGraphDetector
    stream: Stream
    n_rows: int
    read_until: pd.Timestamp
    summary: str = ""
    memory: Memory = field(default_factory=Memory)

    def catch_up(self, source: Source, until: pd.Timestamp) -> None:
        with warnings.catch_warnings(action="ignore"):  # the stream in use has given them all
            for rows, end in feed.polls(source, self.detector, self.read_until, until):
                for run in intake.runs(rows, source):
                    frame = intake.prepared(run, source, self.memory, self.detector, self.stream)
                    self.stream.update(frame)
                self.read_until = end


def restarted(
    source: Source,
    detector: AdaptiveSTGraphDetector,
    n_rows: int,
    until: pd.Timestamp,
    decisions: Decisions,
) -> Trained:
    """The same model with a new stream, which is warmed up on the rows up to ``until``."""
    stream = decisions.stream(detector, **source.config.incidents)
    trained = Trained(detector, stream, n_rows, until - _warm_up(source))
    trained.catch_up(source, until)
    return trained


def _warm_up(source: Source) -> pd.Timedelta:
    return min(max(_WARM_UP_ROWS * source.config.step, _WARM_UP), source.config.history / 8)


def history_end(source: Source, until: pd.Timestamp, stream: Stream) -> pd.Timestamp:
    """Open incidents are not learned as normal, and later rows warm up the next stream."""
    step, history = source.config.step, source.config.history
    calm_until = min([until, *(incident.start for incident in stream.incidents)])
    return max(calm_until - _warm_up(source), until - history / 2).tz_convert("UTC").floor(step)


def train(source: Source, end: pd.Timestamp, until: pd.Timestamp, decisions: Decisions) -> Trained:
    """Fit on the history up to ``end``, and score the rows from there up to ``until``."""
    history = _history(source, end, spare=source.config.queries)
    return _fit(source, history, end, until, None, decisions)


def retrain(
    source: Source,
    end: pd.Timestamp,
    until: pd.Timestamp,
    old: AdaptiveSTGraphDetector,
    n_old_rows: int,
    decisions: Decisions,
) -> Trained | str:
    """As ``train``, or the reason to keep the old model."""
    # A model that lacked a query's series could not use that query once it works again.
    spare = source.config.queries.keys() - set(feed.learned_series(old).unique("metric"))
    history = _history(source, end, spare)
    if len(history) < n_old_rows / 2:
        return f"Prometheus has {len(history):,} rows of history, against {n_old_rows:,} before"
    trained = _fit(source, history, end, until, old.graph, decisions)
    history, excluded = planned.without_work(history, decisions)
    return review.objection(old, trained.detector, history[~excluded]) or trained


def _history(source: Source, end: pd.Timestamp, spare: Collection[str]) -> pd.DataFrame:
    config = source.config
    history = feed.history(source, end - config.history, end, spare)
    least = min(LEAST_ROWS, config.history // config.step // 2)
    if len(history) >= least:
        # A few rows would give a new service a baseline that pages falsely.
        history = history.loc[:, history[: len(history) - least + 1].notna().any()]
    if len(history) < least or history.empty:
        raise TooLittleHistory(
            f"The queries give fewer than the {least} rows of history that a fit needs. "
            "'skstgcl watch --check' shows what each finds."
        )
    return history


def _fit(
    source: Source,
    history: pd.DataFrame,
    end: pd.Timestamp,
    until: pd.Timestamp,
    graph: pd.DataFrame | None,
    decisions: Decisions,
) -> Trained:
    """``graph`` is the one to use if the graph's query fails."""
    config = source.config
    try:
        graph = source.calls(end)
    except (OSError, ValueError) as error:
        warnings.warn(f"This fit has no new call graph: {error}", stacklevel=2)
    usual, excluded = planned.without_work(history, decisions)
    if excluded.all():
        raise TooLittleHistory("All of the history lies in maintenance windows.")
    detector = AdaptiveSTGraphDetector(graph=graph, **config.model).fit(usual, exclude=excluded)
    detector.reading_ = history.attrs["reading"]
    summary = summarize(history, detector.metric_kinds)
    stream = decisions.stream(detector, **config.incidents)
    trained = Trained(detector, stream, len(history), end, summary)
    trained.memory.note(history)
    trained.catch_up(source, until)
    return trained

"""From the history in Prometheus to a model, and a stream that is ready to go on."""

import warnings
from dataclasses import dataclass

import pandas as pd

from skstgcl import AdaptiveSTGraphDetector
from skstgcl._frontend.summary import summarize
from skstgcl.streaming import Stream
from skstgcl.watch import feed, review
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
    summary: str

    def catch_up(self, source: Source, until: pd.Timestamp) -> None:
        with warnings.catch_warnings(action="ignore"):  # the stream in use has given them all
            for frame, end in feed.pieces(source, self.detector, self.read_until, until):
                if len(frame):
                    self.stream.update(frame)
                self.read_until = end


def history_end(source: Source, until: pd.Timestamp, stream: Stream) -> pd.Timestamp:
    """Open incidents are not learned as normal, and later rows warm up the next stream."""
    step, history = source.config.step, source.config.history
    calm_until = min([until, *(incident.start for incident in stream.incidents)])
    warm_up = min(max(_WARM_UP_ROWS * step, _WARM_UP), history / 8)
    return max(calm_until - warm_up, until - history / 2).tz_convert("UTC").floor(step)


def train(source: Source, end: pd.Timestamp, until: pd.Timestamp) -> Trained:
    """Fit on the history up to ``end``, and score the rows from there up to ``until``."""
    return _fit(source, _history(source, end), end, until)


def retrain(
    source: Source,
    end: pd.Timestamp,
    until: pd.Timestamp,
    old: AdaptiveSTGraphDetector,
    n_old_rows: int,
) -> Trained | str:
    """As ``train``, or the reason to keep the old model."""
    history = _history(source, end)
    if len(history) < n_old_rows / 2:
        return f"Prometheus has {len(history):,} rows of history, against {n_old_rows:,} before"
    trained = _fit(source, history, end, until)
    return review.objection(old, trained.detector, history) or trained


def _history(source: Source, end: pd.Timestamp) -> pd.DataFrame:
    config = source.config
    history = feed.history(source, end - config.history, end)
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


def _fit(source: Source, history: pd.DataFrame, end: pd.Timestamp, until: pd.Timestamp) -> Trained:
    config = source.config
    detector = AdaptiveSTGraphDetector(graph=source.calls(end), **config.model).fit(history)
    detector.reading_ = history.attrs["reading"]
    summary = summarize(history, detector.metric_kinds)
    trained = Trained(detector, detector.stream(**config.incidents), len(history), end, summary)
    trained.catch_up(source, until)
    return trained

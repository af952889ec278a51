"""Joining flagged rows into incidents, the same way for a batch and a stream."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from skstgcl._blame.explanation import Explanation, Labeller, explain
from skstgcl._blame.tally import Tally, recent_calm
from skstgcl._scoring.model import Model
from skstgcl._scoring.run import Piece

Status = Literal["opened", "ongoing", "closed"]

_MOST_LEADING = 3
_LEADING_SHARE = 0.25


@dataclass(frozen=True)
class Incident:
    """One incident as it stands when it is reported.

    Attributes
    ----------
    status : {"opened", "ongoing", "closed"}
    start, end : timestamp or row label
        The first and the latest flagged row.
    severity : float
        How far the worst score lies below the threshold.
    explanation : Explanation
        Blame, from the flagged rows so far.
    """

    status: Status
    start: Any
    end: Any
    severity: float
    explanation: Explanation

    @property
    def nodes(self) -> list[Any]:
        """Up to three leading nodes, most to blame first."""
        return _leading(self.explanation.nodes)

    @property
    def metrics(self) -> list[Any]:
        """Up to three leading (node, metric) pairs."""
        return _leading(self.explanation.metrics)

    def __repr__(self) -> str:
        return (
            f"Incident({self.status}, {self.start} to {self.end}, "
            f"severity={self.severity:.2f}, nodes={self.nodes})"
        )


@dataclass(frozen=True)
class Episode:
    """Flagged rows so far. They are an incident once there are enough of them."""

    first_stamp: int
    last_stamp: int
    n_flagged: int
    severity: float
    tally: Tally

    def report(self, status: Status, model: Model, label: Labeller) -> Incident:
        start, end = label(np.array([self.first_stamp, self.last_stamp])).tolist()
        return Incident(status, start, end, self.severity, explain(model, self.tally, label))


@dataclass
class Tracker:
    """Fields are replaced and never written to, so a shallow copy is a snapshot."""

    offset: float
    min_duration: int
    cooldown: int
    calm: np.ndarray
    episode: Episode | None = None
    quiet_steps: float = 0.0

    @classmethod
    def start(cls, model: Model, offset: float, min_duration: int, cooldown: int) -> "Tracker":
        return cls(offset, min_duration, cooldown, np.empty((0, *model.schema.shape), np.float32))

    @property
    def ongoing(self) -> Episode | None:
        enough = self.episode is not None and self.episode.n_flagged >= self.min_duration
        return self.episode if enough else None

    def follow(
        self, model: Model, piece: Piece, stamps: np.ndarray
    ) -> Iterator[tuple[Status, Episode]]:
        """Yield each incident that opens or closes in the piece."""
        is_calm = piece.scores >= self.offset
        yield from self._wait(max(round(piece.steps_before) - 1, 0))
        next_row, edges = 0, np.concatenate([[True], is_calm, [True]])
        for start, stop in np.flatnonzero(edges[1:] != edges[:-1]).reshape(-1, 2).tolist():
            yield from self._wait(start - next_row)
            next_row, self.quiet_steps = stop, 0
            if self.episode is None:
                stamp, calm = int(stamps[start]), recent_calm(self.calm, piece, is_calm[:start])
                self.episode = Episode(stamp, stamp, 0, 0.0, Tally.after(calm))
            # An incident opens with the blame of its first rows, as it would in a stream of rows.
            opens = start + self.min_duration - self.episode.n_flagged
            if start < opens <= stop:
                self.episode = self._extended(
                    self.episode, model, piece, slice(start, opens), stamps
                )
                yield "opened", self.episode
                start = opens
            if start < stop:
                self.episode = self._extended(
                    self.episode, model, piece, slice(start, stop), stamps
                )
        yield from self._wait(len(is_calm) - next_row)
        self.calm = recent_calm(self.calm, piece, is_calm)

    def _extended(
        self, episode: Episode, model: Model, piece: Piece, rows: slice, stamps: np.ndarray
    ) -> Episode:
        return Episode(
            episode.first_stamp,
            int(stamps[rows.stop - 1]),
            episode.n_flagged + rows.stop - rows.start,
            max(episode.severity, float(self.offset - piece.scores[rows].min())),
            episode.tally.add(piece, rows, stamps, model.views.level.scale),
        )

    def _wait(self, n_steps: int) -> Iterator[tuple[Status, Episode]]:
        self.quiet_steps += n_steps
        if self.quiet_steps > self.cooldown:
            if self.ongoing:
                yield "closed", self.ongoing
            self.episode = None


def list_incidents(
    model: Model, tracker: Tracker, pieces: Iterable[Piece], index: pd.Index
) -> pd.DataFrame:
    def records() -> Iterator[tuple[Status, Episode]]:
        for piece in pieces:
            yield from tracker.follow(model, piece, np.arange(piece.rows.start, piece.rows.stop))
        if tracker.ongoing:
            yield "ongoing", tracker.ongoing

    reports = (e.report(status, model, index.take) for status, e in records() if status != "opened")
    types = {"start": index.dtype, "end": index.dtype, "severity": float, "ongoing": bool}
    return pd.DataFrame(
        [(i.start, i.end, i.severity, i.nodes, i.metrics, i.status == "ongoing") for i in reports],
        columns=["start", "end", "severity", "nodes", "metrics", "ongoing"],
    ).astype(types)


def _leading(blame: pd.Series) -> list[Any]:
    top = blame.iloc[:_MOST_LEADING]
    return top.index[top >= _LEADING_SHARE * top.iloc[0]].tolist()

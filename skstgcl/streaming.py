"""Scoring rows as they arrive."""

import copy
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from skstgcl import _saving
from skstgcl._blame.explanation import Explanation
from skstgcl._blame.incidents import Episode, Incident, Status, Tracker
from skstgcl._panel.clock import describe_zone, has_zone, to_zone
from skstgcl._panel.names import Name
from skstgcl._panel.schema import Match
from skstgcl._panel.table import Table, read_rows
from skstgcl._scoring.encoder import choose_device
from skstgcl._scoring.model import Model
from skstgcl._scoring.run import Run

__all__ = ["Explanation", "Incident", "Stream"]

_SILENT_AFTER = 3


class Stream:
    """Scores rows as they arrive, exactly as one batch call on all of them would.

    Get one from ``AdaptiveSTGraphDetector.stream``. It holds the model as it was then, and
    all the state, whose size is fixed. It can be pickled and resumed. Update it from one thread
    at a time.

    Attributes
    ----------
    offset : float
        A score below this is an alarm.
    n_rows : int
        Rows taken so far. Without timestamps, incidents give these row numbers.
    unscored : list
        Columns of the latest update that the model has not learned.
    """

    def __init__(self, model: Model, tracker: Tracker, device: str) -> None:
        self.n_rows = 0
        self.unscored: list[Hashable] = []
        self._model, self._tracker, self._device = model, tracker, device
        self._run = Run(model)
        self._events: list[tuple[Status, Episode]] = []
        self._last_seen = np.full(len(model.schema.nodes), -1)
        self._zone: str | int | None = None
        self._matched: tuple[pd.Index, Match] | None = None

    def update(self, rows: Any) -> np.ndarray:
        """Score new rows, in any form that the detector takes. Higher is more normal.

        One row may also be a Series, named by its timestamp if there is one, a dict or an array.
        After an error the stream is as it was before the call.
        """
        table = read_rows(rows)
        self._check_time(table)
        match = self._match(table)
        numbers = np.arange(self.n_rows, self.n_rows + len(table.values))
        stamps = numbers if table.instants is None else table.instants

        run, tracker, last_seen = self._run.snapshot(), copy.copy(self._tracker), self._last_seen
        scores = []
        events: list[tuple[Status, Episode]] = []
        for piece in run.advance(table, match, choose_device(self._device, must_exist=False)):
            scores.append(piece.scores)
            events += tracker.follow(self._model, piece, stamps[piece.rows])
            seen_at = np.where(np.isnan(piece.signs.level), -1, numbers[piece.rows, None])
            last_seen = np.maximum(last_seen, seen_at.max(axis=0))
        unscored = self._model.unscored(table, match)
        is_new_layout = self._matched is None or self._matched[1] is not match
        if is_new_layout or unscored != self.unscored:
            self._model.warn_of_differences(table, match)

        self._run, self._tracker, self._events, self._last_seen = run, tracker, events, last_seen
        self.n_rows, self.unscored = self.n_rows + len(numbers), unscored
        self._zone = describe_zone(table.index)
        self._matched = (table.columns, match)
        return np.concatenate(scores)

    @property
    def offset(self) -> float:
        return self._tracker.offset

    @property
    def events(self) -> list[Incident]:
        """The incidents that opened or closed in the latest update, in order."""
        return [e.report(status, self._model, self._label) for status, e in self._events]

    @property
    def incident(self) -> Incident | None:
        """The incident that is open now, with its blame so far."""
        episode = self._tracker.ongoing
        return episode.report("ongoing", self._model, self._label) if episode else None

    @property
    def silent(self) -> list[Name]:
        """Nodes with no data in the last three rows."""
        names, numbers = self._model.schema.node_order()
        is_silent = self._last_seen[numbers] < max(self.n_rows - _SILENT_AFTER, 0)
        return names[is_silent].tolist() if self.n_rows else []

    def _match(self, table: Table) -> Match:
        if table.columns is not None and self._matched and table.columns.equals(self._matched[0]):
            return self._matched[1]
        # Only a first update with no known column is surely a mistake.
        return self._model.schema.match(table, allow_none=self.n_rows > 0)

    def _check_time(self, table: Table) -> None:
        last, index, instants = self._run.last_instant, table.index, table.instants
        if self.n_rows and (instants is None) != (last is None):
            raise ValueError("Either all rows of a stream have timestamps, or none has.")
        if last is None or instants is None:
            return
        if has_zone(index) != (self._zone is not None):
            raise ValueError("Either all timestamps of a stream have a time zone, or none has.")
        if instants[0] <= last:
            fault = "a duplicate" if instants[0] == last else "late"
            raise ValueError(
                f"The row at {index[0]} is {fault}: the stream is already at "
                f"{self._label(np.array([last]))[0]}. Pass only newer rows."
            )

    def _label(self, stamps: np.ndarray) -> pd.Index:
        if self._run.last_instant is None:
            return pd.Index(stamps)
        times = pd.DatetimeIndex(stamps.astype("datetime64[ns]"))
        return times if self._zone is None else to_zone(times.tz_localize("UTC"), self._zone)

    def __copy__(self) -> "Stream":
        """A twin that can go its own way. ``update`` replaces the state, and never writes to it."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return _saving.stamp() | {
            "model": _saving.to_plain(self._model),
            "tracker": _saving.to_plain(self._tracker),
            "run": self._run.export(),
            "events": [(status, _saving.to_plain(episode)) for status, episode in self._events],
            "device": self._device,
            "position": (self.n_rows, self._last_seen, self._zone, self.unscored),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        _saving.check_format(state)
        model = _saving.from_plain(Model, state["model"])
        Stream.__init__(self, model, _saving.from_plain(Tracker, state["tracker"]), state["device"])
        self._run.restore(state["run"])
        self._events = [(status, _saving.from_plain(Episode, e)) for status, e in state["events"]]
        self.n_rows, self._last_seen, self._zone, self.unscored = state["position"]

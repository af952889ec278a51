"""Scoring rows as they arrive, group by group."""

import copy
from collections.abc import Hashable
from typing import Any

import numpy as np

from skstgcl import _saving
from skstgcl._validation.differences import warn_of_other_columns
from skstgcl._validation.names import Name
from skstgcl._validation.table import read_rows
from skstgcl.grouped._merging import merge_scores
from skstgcl.grouped._partition import Partition
from skstgcl.streaming import Incident, Stream


class GroupedStream:
    """One ``Stream`` for each group, from ``GroupedDetector.stream``.

    Attributes
    ----------
    streams : dict
        Each group's stream. Its ``incident`` is the one open in that group.
    offset : float
        A score below this is an alarm.
    unscored : list
        Columns of the latest update that no group has learned.
    """

    __module__ = "skstgcl.grouped"

    def __init__(self, partition: Partition, streams: dict[Hashable, Stream]) -> None:
        self._partition, self.streams = partition, streams
        self.unscored: list[Hashable] = []

    def update(self, rows: Any) -> np.ndarray:
        """As ``Stream.update``."""
        table, schema = read_rows(rows), self._partition.schema
        match = schema.match(table, allow_none=self.n_rows > 0)
        if not self.n_rows or match.unknown != self.unscored:
            warn_of_other_columns(schema, table, match.unknown, match.missing)
        # Copies take the rows, so that an error in one group leaves all as they were.
        streams = {group: copy.copy(stream) for group, stream in self.streams.items()}
        scores = [s.update(self._partition.part(g, table, match)) for g, s in streams.items()]
        self.streams, self.unscored = streams, match.unknown
        return merge_scores(scores, [stream.offset for stream in streams.values()])

    @property
    def offset(self) -> float:
        return float(np.mean([stream.offset for stream in self.streams.values()]))

    @property
    def n_rows(self) -> int:
        """Rows taken so far."""
        return next(iter(self.streams.values())).n_rows

    @property
    def events(self) -> list[Incident]:
        """The incidents that opened or closed in the latest update, group by group."""
        return [event for stream in self.streams.values() for event in stream.events]

    @property
    def incident(self) -> Incident | None:
        """The most severe of the incidents that are open now."""
        open_now = filter(None, (stream.incident for stream in self.streams.values()))
        return max(open_now, key=lambda incident: incident.severity, default=None)

    @property
    def silent(self) -> list[Name]:
        """Nodes with no data in the last three rows."""
        return [node for stream in self.streams.values() for node in stream.silent]

    def __getstate__(self) -> dict[str, Any]:
        partition = _saving.to_plain(self._partition)
        return _saving.stamp() | {"state": (partition, self.streams, self.unscored)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _saving.check_format(state)
        partition, self.streams, self.unscored = state["state"]
        self._partition = _saving.from_plain(Partition, partition)

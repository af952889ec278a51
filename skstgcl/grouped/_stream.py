"""Scoring rows as they arrive, group by group."""

import copy
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from skstgcl import _saving
from skstgcl._validation.names import Name
from skstgcl._validation.table import read_rows
from skstgcl.feedback import Feedback
from skstgcl.grouped._merging import merge_leaders, merge_scores
from skstgcl.grouped._partition import Partition
from skstgcl.grouped._split import Split
from skstgcl.streaming import Incident, Stream


class GroupedStream:
    """One ``Stream`` for each group, from ``GroupedDetector.stream``, behind the same methods.

    Attributes
    ----------
    streams : dict
        Each group's stream.
    offset : float
        A score below this is an alarm.
    unscored : list
        Columns of the latest update that no group has learned.

    Examples
    --------
    >>> from skstgcl import AdaptiveSTGraphDetector, GroupedDetector
    >>> from skstgcl.datasets import make_cloud_metrics
    >>> data = make_cloud_metrics(4, anomaly_ratio=0, random_state=0)
    >>> teams = {"network-00": "web", "compute-01": "web", "compute-02": "db", "storage-03": "db"}
    >>> detector = AdaptiveSTGraphDetector(max_epochs=1, random_state=0)
    >>> stream = GroupedDetector(detector, teams).fit(data.train).stream()
    >>> X = data.test[:60].copy()
    >>> X.loc[X.index[20:30], ("storage-03", "latency")] *= 10
    >>> scores = stream.update(X[:25])
    >>> stream.incident.nodes
    ['storage-03']
    >>> {team: len(part.incidents) for team, part in stream.streams.items()}
    {'web': 0, 'db': 1}
    """

    __module__ = "skstgcl.grouped"

    def __init__(self, partition: Partition, streams: dict[Hashable, Stream]) -> None:
        self._partition, self.streams = partition, streams
        self.unscored: list[Hashable] = []
        self._margins: list[np.ndarray] = [np.empty(0)] * len(streams)  # of the latest update

    def update(self, rows: Any) -> np.ndarray:
        """As ``Stream.update``."""
        table, streams = read_rows(rows), self._twins()
        match = self._partition.schema.match(table, allow_none=self.n_rows > 0)
        systems = {group: stream._model.system for group, stream in streams.items()}
        split = Split(self._partition, systems, table, match)
        scores = [stream.update(split.part(group)) for group, stream in streams.items()]
        unlearned = [split.label_of(name) for s in streams.values() for name in s.unscored]
        if not self.n_rows or split.unscored + unlearned != self.unscored:
            split.warn()
        self.streams, self.unscored = streams, split.unscored + unlearned
        self._margins = [part - offset for part, offset in zip(scores, self._offsets, strict=True)]
        return merge_scores(scores, self._offsets)

    @property
    def maintenance(self) -> pd.DataFrame:
        """As ``Stream.maintenance``. A window has a row for each group whose services it names."""
        frame = pd.concat([s.maintenance for s in self.streams.values()], ignore_index=True)
        return frame[~frame.astype(str).duplicated()].reset_index(drop=True)

    @maintenance.setter
    def maintenance(self, planned: Any) -> None:
        streams = {group: copy.copy(stream) for group, stream in self.streams.items()}
        for group, stream in streams.items():
            stream.maintenance = self._partition.windows_of(group, planned)
        self.streams = streams

    def plan_maintenance(self, start: Any, end: Any, services: Any = None) -> None:
        """As ``Stream.plan_maintenance``."""
        streams = {group: copy.copy(stream) for group, stream in self.streams.items()}
        for group, stream in streams.items():
            for window in self._partition.windows_of(group, [(start, end, services)]):
                stream.plan_maintenance(*window)
        self.streams = streams

    def accept(self, incident: Incident) -> None:
        """As ``Stream.accept``, in the incident's group."""
        streams, leader = self._twins(), incident.nodes[0]
        if leader not in self._partition.group_of:
            raise ValueError(f"{incident!r} is not open in this stream. Pass one of its incidents.")
        streams[self._partition.group_of[leader]].accept(incident)
        self.streams = streams

    def take_over(self, previous: "GroupedStream") -> None:
        """As ``Stream.take_over``, for each group that both have."""
        streams = self._twins()
        for group, earlier in previous.streams.items():
            if group in streams:
                streams[group].take_over(earlier)
            elif earlier.incidents:
                raise ValueError(f"The new model lacks the group {group!r}, which has an incident.")
        feedback = previous.feedback if self.feedback is None else self.feedback
        self.streams = streams
        self.feedback = feedback

    @property
    def feedback(self) -> Feedback | None:
        """As ``Stream.feedback``, for all groups."""
        return next(iter(self.streams.values())).feedback

    @feedback.setter
    def feedback(self, feedback: Feedback | None) -> None:
        streams = {group: copy.copy(stream) for group, stream in self.streams.items()}
        for stream in streams.values():
            stream.feedback = feedback
        self.streams = streams

    @property
    def offset(self) -> float:
        return float(np.mean(self._offsets))

    @property
    def n_rows(self) -> int:
        """Rows taken so far."""
        return next(iter(self.streams.values())).n_rows

    @property
    def last_time(self) -> pd.Timestamp | None:
        """The timestamp of the latest row, if it had one."""
        return next(iter(self.streams.values())).last_time

    @property
    def last_score(self) -> float:
        """The score of the latest row, or NaN before the first."""
        scores = [np.array([stream.last_score]) for stream in self.streams.values()]
        return float(merge_scores(scores, self._offsets)[0])

    @property
    def node_scores(self) -> pd.Series:
        """The latest row of the detector's ``node_scores``."""
        scores = pd.concat([stream.node_scores for stream in self.streams.values()])
        return scores.loc[self._partition.schema.node_order()[0]]

    @property
    def leading_nodes(self) -> pd.Series:
        """The detector's ``leading_nodes`` for the rows of the latest update. It is not saved."""
        return merge_leaders([s.leading_nodes for s in self.streams.values()], self._margins)

    @property
    def events(self) -> list[Incident]:
        """The incidents that opened, escalated or closed in the latest update, group by group."""
        return [event for stream in self.streams.values() for event in stream.events]

    @property
    def incidents(self) -> list[Incident]:
        """The incidents that are open now in any group, oldest first."""
        found = (incident for stream in self.streams.values() for incident in stream.incidents)
        return sorted(found, key=lambda incident: incident.start)

    @property
    def incident(self) -> Incident | None:
        """The most severe of the incidents that are open now."""
        return max(self.incidents, key=lambda incident: incident.severity, default=None)

    @property
    def silent(self) -> list[Name]:
        """Nodes with no data in the last three rows."""
        return [node for stream in self.streams.values() for node in stream.silent]

    @property
    def _offsets(self) -> list[float]:
        return [stream.offset for stream in self.streams.values()]

    def _twins(self) -> dict[Hashable, Stream]:
        """Copies with no events take each change, so an error in one leaves all as they were."""
        twins = {group: copy.copy(stream) for group, stream in self.streams.items()}
        for twin in twins.values():
            twin._events = []
        return twins

    def __copy__(self) -> "GroupedStream":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        partition = _saving.to_plain(self._partition)
        return _saving.stamp() | {"state": (partition, self.streams, self.unscored)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _saving.check_format(state)
        partition, streams, unscored = state["state"]
        GroupedStream.__init__(self, _saving.from_plain(Partition, partition), streams)
        self.unscored = unscored

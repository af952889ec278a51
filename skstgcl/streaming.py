"""Scoring rows as they arrive."""

import copy
from collections.abc import Collection, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skstgcl import _migration, _saving
from skstgcl._incidents import inquiry, maintenance, windows
from skstgcl._incidents.explanation import Explanation
from skstgcl._incidents.incident import Incident, report
from skstgcl._incidents.succession import Renumbering, succeed
from skstgcl._incidents.tracker import Change, Episode, Event, Tracker
from skstgcl._incidents.withholding import Key, Withheld, key_of, withheld_by
from skstgcl._scoring import chain
from skstgcl._scoring.devices import choose_device
from skstgcl._scoring.model import Model
from skstgcl._scoring.run import Run
from skstgcl._validation.clock import describe_zone, has_zone, to_zone
from skstgcl._validation.names import Name
from skstgcl._validation.schema import Match
from skstgcl._validation.table import Table, read_rows
from skstgcl.feedback._effects import informer
from skstgcl.feedback._store import Feedback, check_feedback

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
    last_score : float
        The score of the latest row, or NaN before the first.

    Examples
    --------
    >>> from skstgcl import AdaptiveSTGraphDetector
    >>> from skstgcl.datasets import make_cloud_metrics
    >>> data = make_cloud_metrics(4, anomaly_ratio=0, random_state=0)
    >>> detector = AdaptiveSTGraphDetector(max_epochs=1, random_state=0).fit(data.train)
    >>> X = data.test[:60].copy()
    >>> X.loc[X.index[20:30], ("storage-03", "latency")] *= 10
    >>> stream = detector.stream()
    >>> for _, row in X.iterrows():
    ...     scores = stream.update(row)
    ...     for incident in stream.events:
    ...         print(incident.status, incident.start, incident.nodes)
    opened 2026-01-08 00:20:00 ['storage-03']
    escalated 2026-01-08 00:20:00 ['storage-03']
    closed 2026-01-08 00:20:00 ['storage-03']
    """

    def __init__(self, model: Model, tracker: Tracker, device: str) -> None:
        self.n_rows = 0
        self.unscored: list[Hashable] = []
        self._model, self._tracker, self._device = model, tracker, device
        self._run = Run()
        self._events: list[Event] = []
        self._last_seen = np.full(len(model.schema.nodes), -1)
        self.last_score = float("nan")
        self._evidence = np.full(len(model.schema.nodes), np.nan)  # in the latest row
        self._leaders: tuple[np.ndarray, pd.Index] = np.empty(0, int), pd.Index([])
        self._zone: str | int | None = None
        self._matched: tuple[pd.Index, Match] | None = None
        self._feedback: Feedback | None = None
        self._withheld: frozenset[Key] = frozenset()

    def update(self, rows: Any) -> np.ndarray:
        """Score new rows, in any form that the detector takes. Higher is more normal.

        One row may also be a Series, named by its timestamp if there is one, a dict or an array.
        After an error the stream is as it was before the call.
        """
        table = read_rows(rows)
        self._check_time(table)
        windows.require_same_stamps(self._tracker.windows, table)
        match = self._match(table)
        numbers = np.arange(self.n_rows, self.n_rows + len(table.values))
        stamps = numbers if table.instants is None else table.instants

        run, tracker, last_seen = copy.copy(self._run), copy.copy(self._tracker), self._last_seen
        withheld = withheld_by(informer(self._feedback), self._model, self._withheld)
        scores, leaders = [], []
        events: list[Event] = []
        device = choose_device(self._device, must_exist=False)
        for chunk in run.advance(self._model, table, match, device):
            scores.append(chunk.scores)
            changes, leading = tracker.follow(chunk, stamps[chunk.span], withheld)
            events += changes
            leaders.append(leading)
            seen_at = np.where(chunk.stale_for[:, 0], -1, numbers[chunk.span, None])
            last_seen = np.maximum(last_seen, seen_at.max(axis=0))
        unscored = self._model.unscored(table, match)
        is_new_layout = self._matched is None or self._matched[1] is not match
        if is_new_layout or unscored != self.unscored:
            self._model.warn_of_differences(table, match)

        self._run, self._tracker, self._events, self._last_seen = run, tracker, events, last_seen
        self.n_rows, self.unscored = self.n_rows + len(numbers), unscored
        self._zone, self._withheld = describe_zone(table.index), withheld.keys
        self._matched = (table.columns, match)
        self.last_score, self._evidence = float(chunk.scores[-1]), chunk.services[-1].copy()
        self._leaders = np.concatenate(leaders), table.index
        return np.concatenate(scores)

    @property
    def offset(self) -> float:
        return self._tracker.offset

    @property
    def last_time(self) -> pd.Timestamp | None:
        """The timestamp of the latest row, if it had one."""
        last = self._run.last_instant
        return None if last is None else self._label(np.array([last]))[0]

    @property
    def node_scores(self) -> pd.Series:
        """The latest row of the detector's ``node_scores``."""
        names, numbers = self._model.schema.node_order()
        return pd.Series(0 - np.log1p(self._evidence[numbers]), names, name="score")

    @property
    def leading_nodes(self) -> pd.Series:
        """The detector's ``leading_nodes`` for the rows of the latest update. It is not saved."""
        numbers, index = self._leaders
        names = np.array([*self._model.schema.nodes, None], dtype=object)
        return pd.Series(names[numbers], index, dtype=object, name="node")

    @property
    def events(self) -> list[Incident]:
        """The incidents that opened, escalated or closed in the latest update, in order."""
        return [self._report(*event) for event in self._events]

    @property
    def incidents(self) -> list[Incident]:
        """The incidents that are open now, oldest first, with their blame so far."""
        return [self._report("ongoing", self._told(episode)) for episode in self._tracker.ongoing]

    @property
    def incident(self) -> Incident | None:
        """The most severe of the incidents that are open now."""
        return max(self.incidents, key=lambda incident: incident.severity, default=None)

    @property
    def feedback(self) -> Feedback | None:
        """The verdicts that it heeds, with any added later. Assign others to replace them."""
        return self._feedback

    @feedback.setter
    def feedback(self, feedback: Feedback | None) -> None:
        self._feedback = check_feedback(feedback)

    @property
    def maintenance(self) -> pd.DataFrame:
        """The maintenance windows, with ``start``, ``end`` and ``services``.

        Assign windows, in any form that ``incidents`` takes, to replace them from the next row on.
        """
        rows = []
        for window in self._tracker.windows:
            stamps = np.array([window.first, window.last])
            edges = _times(stamps, self._window_zone) if window.is_time else stamps.tolist()
            rows.append([*edges, window.services and list(window.services)])
        return pd.DataFrame(rows, columns=["start", "end", "services"])

    @maintenance.setter
    def maintenance(self, planned: Any) -> None:
        self._tracker = replace(self._tracker, windows=self._read_windows(planned))

    def plan_maintenance(self, start: Any, end: Any, services: Any = None) -> None:
        """Add a maintenance window for a service, a list of them, or by default all."""
        added = self._read_windows([(start, end, services)])
        self._tracker = replace(self._tracker, windows=self._tracker.windows + added)

    def accept(self, incident: Incident) -> None:
        """Close an open incident, and take the present state of its series as the new normal.

        No other series changes. ``events`` then holds the closed incident.
        """
        tracker, episode = copy.copy(self._tracker), self._episode_of(incident)
        state = chain.accept(
            self._model, self._run.state, tracker.owned_by(episode), episode.latest
        )
        tracker.episodes = [other for other in tracker.episodes if other is not episode]
        self._run, self._tracker = replace(self._run, state=state), tracker
        self._events = [("closed", replace(self._told(episode), is_unchanged=True))]

    def take_over(self, previous: "Stream") -> None:
        """Go on where a stream of an older model stands, as after a refit.

        First update this stream with the rows up to the same timestamp: at least a few dozen, and
        from before any open incident began. The open incidents of ``previous`` then stay open with
        their start and blame, and what it had come to take for normal stays normal. Only series
        that it did not score can open an incident here, which ``events`` then holds. The
        maintenance windows of ``previous`` are added to this stream's, and its ``feedback`` goes
        on unless this stream has its own.

        ``previous`` does not change, and after an error this stream does not either.
        """
        if self._run.last_instant is None or self._run.last_instant != previous._run.last_instant:
            raise ValueError(
                "Both streams must have come to the same timestamp, but this one is at "
                f"{self.last_time} and the previous one at {previous.last_time}."
            )
        renumbering = Renumbering.between(previous._model, self._model)
        tracker, opened, settled = succeed(previous._tracker, self._tracker, renumbering)
        is_excused = _carry_maintenance(previous._tracker, tracker, renumbering)
        opened = [e for e in opened if any(e is kept for kept in tracker.episodes)]
        state = self._run.state
        for episode, cells in settled:
            state = chain.accept(self._model, state, cells & ~is_excused, episode.latest)
        self._run, self._tracker = replace(self._run, state=state), tracker
        self._feedback = previous._feedback if self._feedback is None else self._feedback
        numbers = renumbering.nodes
        carried = {(stamp, numbers[node]) for stamp, node in previous._withheld if node in numbers}
        self._withheld = self._withheld & set(map(key_of, opened)) | carried
        self._events = [("opened", self._told(episode)) for episode in opened]

    @property
    def silent(self) -> list[Name]:
        """Nodes with no data in the last three rows."""
        names, numbers = self._model.schema.node_order()
        is_silent = self._last_seen[numbers] < max(self.n_rows - _SILENT_AFTER, 0)
        return names[is_silent].tolist() if self.n_rows else []

    @property
    def _window_zone(self) -> str | int | None:
        return self._zone if self.n_rows else self._model.clock.zone

    def _report(self, change: Change, episode: Episode) -> Incident:
        return report(change, episode, self._model, self._label, informer(self._feedback))

    def _told(self, episode: Episode) -> Episode:
        return Withheld(keys=self._withheld).told(episode)

    def _read_windows(self, planned: Any) -> list[windows.Window]:
        return windows.read_windows(planned, self._model.schema.nodes, self._window_zone)

    def _why_no_page(self, rows: pd.DataFrame, service: Any, accepted: Collection[Any]) -> str:
        """As the detector's, for rows that would come next. The stream does not take them."""
        table, device = read_rows(rows), choose_device(self._device, must_exist=False)
        assert table.instants is not None
        chunks = copy.copy(self._run).advance(self._model, table, self._match(table), device)
        tracker, label = copy.copy(self._tracker), partial(_times, zone=describe_zone(table.index))
        return inquiry.why_no_page(
            self._model, tracker, chunks, table.instants, 0, service, label, accepted
        )

    def _episode_of(self, incident: Incident) -> Episode:
        """It may have been reported rows ago. Several that start in one row differ in services."""
        nodes, blame = self._model.schema.nodes, incident.explanation.nodes
        # Verdicts may put services first that are no part of it.
        named = {
            *incident.nodes,
            *(node for node, _ in incident.metrics if incident.explanation.resembles),
        }
        candidates = []
        for episode in self._tracker.ongoing:
            numbers = {episode.leader, *np.flatnonzero(episode.has_owned.any(axis=0)).tolist()}
            services = [nodes[number] for number in numbers]
            is_concerned = not named.isdisjoint(services)
            if is_concerned and self._label(np.array([episode.first_stamp]))[0] == incident.start:
                candidates.append((blame.reindex(services).sum(), episode))
        if not candidates:
            raise ValueError(f"{incident!r} is not open in this stream. Pass one of its incidents.")
        return max(candidates, key=lambda candidate: candidate[0])[1]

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
        return pd.Index(stamps) if self._run.last_instant is None else _times(stamps, self._zone)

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
            "latest": (self.last_score, self._evidence),
            "feedback": (self._feedback, sorted(self._withheld)),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        _saving.check_format(state)
        state = _migration.upgrade_stream(state)
        model = _saving.from_plain(Model, state["model"])
        Stream.__init__(self, model, _saving.from_plain(Tracker, state["tracker"]), state["device"])
        self._run = Run(**copy.deepcopy(state["run"]))
        self._events = [(status, _saving.from_plain(Episode, e)) for status, e in state["events"]]
        self.n_rows, self._last_seen, self._zone, self.unscored = state["position"]
        self.last_score, self._evidence = state.get("latest", (self.last_score, self._evidence))
        self._feedback, withheld = state.get("feedback", (None, ()))
        self._withheld = frozenset(withheld)


def _times(stamps: np.ndarray, zone: str | int | None) -> pd.DatetimeIndex:
    times = pd.DatetimeIndex(stamps.astype("datetime64[ns]"))
    return times if zone is None else to_zone(times.tz_localize("UTC"), zone)


def _carry_maintenance(old: Tracker, new: Tracker, renumbering: Renumbering) -> np.ndarray:
    """Return the services whose evidence ``old`` holds back, and so has not taken for normal."""
    new.windows = [window for window in old.windows if window not in new.windows] + new.windows
    nothing = maintenance.Excused.nothing(renumbering.new)
    if not old.excused:
        return nothing.rows_left > 0
    new.excused = maintenance.Excused(
        renumbering.array(old.excused.rows_left, nothing.rows_left),
        renumbering.array(old.excused.harm, nothing.harm),
    )
    is_excused, starts = new.excused.rows_left > 0, {e.first_stamp for e in old.episodes}
    new.episodes = [e for e in new.episodes if e.first_stamp in starts or not is_excused[e.leader]]
    return is_excused

"""What is remembered of one run of flagged rows, and how a row changes it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skstgcl import _constants as constants
from skstgcl._incidents.ranking import rank
from skstgcl._incidents.totals import Totals
from skstgcl._scoring.chain import NEW_ERRORS, SILENT
from skstgcl._scoring.chunk import Chunk
from skstgcl._validation.kinds import ERRORS, UNKNOWN

NO_NODE = -1


@dataclass(frozen=True)
class Episode:
    """Flagged rows so far. They are an incident once there are enough of them."""

    first_stamp: int
    last_stamp: int
    n_flagged: int
    quiet_steps: float  # since it last showed
    spreading_steps: float  # since it last took in a service's strong evidence
    leader: int  # the node that it blames most
    is_unchanged: bool  # whether the leader was still off, when last seen after the episode
    is_urgent: bool  # whether it has done harm
    rows_left: float  # until the first thing that it drains is used up
    totals: Totals
    # (channel, node)
    calm_rows: np.ndarray  # since the channel was off as part of it; infinite if it never was
    is_foreign: np.ndarray  # owned by another episode, and never by this one
    # (metric, node)
    first_level: np.ndarray
    latest: np.ndarray  # the mean lasting deviation of its last rows

    @classmethod
    def begin(cls, stamp: int, before: np.ndarray, level: np.ndarray) -> Self:
        never, nowhere = np.full(before.shape, np.inf), np.zeros(before.shape, bool)
        totals, unknown = Totals.begin(before), np.full(level.shape, np.nan)
        return cls(
            stamp,
            stamp,
            0,
            0,
            0,
            NO_NODE,
            False,
            False,
            np.inf,
            totals,
            never,
            nowhere,
            level,
            unknown,
        )

    @property
    def has_owned(self) -> np.ndarray:
        return np.isfinite(self.calm_rows)

    def aged(self, owned: np.ndarray, is_taken: np.ndarray, is_off: np.ndarray) -> Self:
        """One row later. ``is_taken`` marks the channels that any episode owns in that row."""
        return replace(
            self,
            calm_rows=np.where(
                owned & is_off, 0, np.where(is_taken & ~owned, np.inf, self.calm_rows + 1)
            ),
            is_foreign=(self.is_foreign | is_taken) & ~owned & ~self.has_owned,
            spreading_steps=self.spreading_steps + 1,
        )

    def extended(self, chunk: Chunk, row: int, stamp: int, is_flagged: bool) -> Self:
        """With a row in which it shows."""
        totals, lasting = self.totals.add(chunk, row, stamp), chunk.deviations.lasting[row]
        latest = np.where(np.isnan(self.latest), lasting, (self.latest + lasting) / 2)
        return replace(
            self,
            last_stamp=stamp,
            n_flagged=self.n_flagged + is_flagged,
            quiet_steps=0,
            leader=int(rank(chunk.model, totals, self.is_foreign).sum(axis=0).argmax()),
            rows_left=self._rows_left(chunk, row),
            totals=totals,
            latest=np.where(np.isnan(lasting), self.latest, latest),
        )

    def paused(self, chunk: Chunk, row: int) -> Self:
        """After a row in which it does not show. Missing rows count as quiet too."""
        return replace(self, quiet_steps=self.quiet_steps + max(1, round(chunk.steps[row])))

    def closed(self, chunk: Chunk, row: int) -> Self:
        """With the verdict on whether it recovered, or was taken as normal."""
        channel = self._worst_channel()
        if channel >= SILENT:
            is_unchanged = bool(chunk.stale_for[row, channel, self.leader])
        elif channel == NEW_ERRORS:
            is_unchanged = bool(chunk.rows.new_errors[row, self.leader] > 0)
        else:
            is_unchanged = self._is_half_as_far(chunk.deviations.lasting[row] - self.first_level)
        return replace(self, is_unchanged=is_unchanged)

    def stays_off(self, chunk: Chunk, row: int) -> bool:
        """A known symptom has not recovered just because load excuses it for a while."""
        metric = self._worst_channel() - NEW_ERRORS
        if metric >= 0 or chunk.model.system.kind_grid[metric, self.leader] == ERRORS:
            return False
        if chunk.model.system.kind_grid[metric, self.leader] == UNKNOWN and not self.is_urgent:
            return False
        return self._is_half_as_far(chunk.deviations.recent[row])

    def _rows_left(self, chunk: Chunk, row: int) -> float:
        is_harmful = ((self.calm_rows == 0) & (chunk.harm[row] >= 1))[:NEW_ERRORS]
        left = chunk.rows_left[row][is_harmful].min() if is_harmful.any() else np.inf
        return float(left if left < np.inf else max(self.rows_left - 1, 0))

    def _worst_channel(self) -> int:
        """The leader's, counted from the end as ``NEW_ERRORS`` is."""
        surprise = (self.totals.surprise * self.has_owned)[:, self.leader]
        return int(surprise.argmax()) - len(surprise)

    def _is_half_as_far(self, deviation: np.ndarray) -> bool:
        """Whether the leader's worst series is at least half as far off as at its worst."""
        cell = self._worst_channel() - NEW_ERRORS, self.leader
        worst = self.totals.at_worst[2, :-1][cell]
        return bool(deviation[cell] * worst > constants.HOLD * worst**2)

"""Opening and closing incidents as rows arrive, the same way for a batch and a stream."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from skstgcl._incidents import maintenance
from skstgcl._incidents.claims import Claims
from skstgcl._incidents.episode import NO_NODE, Episode
from skstgcl._incidents.maintenance import Excused
from skstgcl._incidents.totals import surprise_before
from skstgcl._incidents.windows import Window
from skstgcl._incidents.withholding import Withheld
from skstgcl._scoring.chunk import Chunk
from skstgcl._scoring.model import Model

Status = Literal["opened", "escalated", "ongoing", "closed"]
Change = Status | Literal["suspended"]  # which is closed by a maintenance window
Event = tuple[Change, Episode]


@dataclass
class Tracker:
    """Fields are replaced and never written to, so a shallow copy is a snapshot."""

    offset: float
    min_duration: int
    cooldown: int
    before: np.ndarray  # (channel, node): the mean surprise of the last rows
    episodes: list[Episode] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    excused: Excused | None = None

    @classmethod
    def start(cls, model: Model, offset: float, min_duration: int, cooldown: int) -> Self:
        return cls(offset, min_duration, cooldown, np.zeros(model.channel_shape))

    @property
    def ongoing(self) -> list[Episode]:
        return [episode for episode in self.episodes if self.is_open(episode)]

    def is_open(self, episode: Episode) -> bool:
        return episode.n_flagged >= self.min_duration

    def owned_by(self, episode: Episode) -> np.ndarray:
        return episode.calm_rows <= self.cooldown

    def follow(
        self, chunk: Chunk, stamps: np.ndarray, withheld: Withheld | None = None
    ) -> tuple[list[Event], np.ndarray]:
        """Return the incidents that change, and the node that leads each flagged row."""
        events: list[Event] = []
        leaders, withheld = [NO_NODE] * len(stamps), withheld or Withheld()
        if self.episodes and chunk.steps[0] > chunk.model.horizon:
            events += [("closed", withheld.told(episode)) for episode in self.ongoing]
            self.episodes = []
        is_planned = maintenance.planned_in(self.windows, stamps, chunk.model)
        if has_work := bool(self.excused or is_planned.any()):
            chunk = maintenance.with_own_evidence(chunk)
        for row, is_flagged in enumerate((chunk.scores < self.offset).tolist()):
            if has_work and (self.excused or is_planned[row].any()):
                suspended = self._excuse(chunk, row, is_planned[row])
                events += [(change, withheld.told(episode)) for change, episode in suspended]
                is_flagged = bool(chunk.scores[row] < self.offset)
            if is_flagged or self.episodes:
                stamp = int(stamps[row])
                claims = self._share_out(chunk, row, stamp, is_flagged)
                events += self._move_on(claims, chunk, row, stamp, is_flagged, withheld)
                if is_flagged:
                    leaders[row] = self._leader(chunk.services[row])
        self.before = surprise_before(self.before, chunk, len(stamps))
        withheld.keep_only(self.episodes)
        return events, np.array(leaders)

    def _excuse(self, chunk: Chunk, row: int, is_planned: np.ndarray) -> list[Event]:
        """Close the incidents of the services in a window, and hold back their evidence."""
        events: list[Event] = [("suspended", e) for e in self.ongoing if is_planned[e.leader]]
        self.episodes = [e for e in self.episodes if not is_planned[e.leader]]
        pages = [self.owned_by(episode) for episode in self.ongoing if episode.is_urgent]
        is_paging = np.any([np.zeros(self.before.shape, bool), *pages], axis=0)
        self.excused = maintenance.excuse(chunk, row, is_planned, is_paging, self.excused)
        return events

    def _share_out(self, chunk: Chunk, row: int, stamp: int, is_flagged: bool) -> Claims:
        """Decide which episodes show in the row, what each owns, and whether one begins."""

        def begin() -> Episode:
            before = surprise_before(self.before, chunk, row)
            return Episode.begin(stamp, before, chunk.deviations.level[row])

        claims = Claims(chunk, row, is_flagged, self.offset)
        for episode in self.episodes:
            claims.add(episode, self.is_open(episode), self.owned_by(episode))
        claims.hand_out(claims.find_host(begin) if is_flagged else None)
        return claims

    def _move_on(
        self,
        claims: Claims,
        chunk: Chunk,
        row: int,
        stamp: int,
        is_flagged: bool,
        withheld: Withheld,
    ) -> list[Event]:
        """Extend the episodes that show, and drop those that have been quiet for too long."""
        events: list[Event] = []
        self.episodes = []
        for claim in claims.all:
            episode = claim.episode.aged(claim.owned, claims.is_taken, claims.is_off)
            if claim.shows:
                episode = episode.extended(chunk, row, stamp, is_flagged)
            else:
                episode = episode.paused(chunk, row)
            if claim.shows and (claim.owned & claims.is_harmful).any():
                episode = replace(episode, is_urgent=True)
            has_paged = claim.is_open and withheld.told(claim.episode).is_urgent
            if self.is_open(episode) and episode.is_urgent and not has_paged:
                withheld.review(claim.episode, episode)
            told = withheld.told(episode)
            if self.is_open(episode) and not claim.is_open:
                events.append(("opened", told))
            elif claim.is_open and told.is_urgent and not has_paged:
                events.append(("escalated", told))
            if episode.quiet_steps <= self.cooldown:
                self.episodes.append(episode)
            elif claim.is_open:
                events.append(("closed", told.closed(chunk, row)))
        return events

    def _leader(self, evidence: np.ndarray) -> int:
        """Of the episodes that showed in the latest row, the leader with the most evidence."""
        leaders = [episode.leader for episode in self.episodes if not episode.quiet_steps]
        return max(leaders, key=lambda node: evidence[node])

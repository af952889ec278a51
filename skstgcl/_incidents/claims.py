"""Which episode a row's evidence belongs to.

Each episode owns the channels that are off because of it. Evidence that none owns opens another.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skstgcl import _constants as constants
from skstgcl._incidents.episode import NO_NODE, Episode
from skstgcl._incidents.kinship import Kinship
from skstgcl._scoring import evidence
from skstgcl._scoring.chunk import Chunk

_OBVIOUS = np.expm1(evidence.evidence_at(constants.OBVIOUS_BARS)) / constants.MARGIN
_OFF = np.expm1(evidence.evidence_at(constants.HOLD))


@dataclass
class Claim:
    """One episode's part in a row."""

    episode: Episode
    is_open: bool  # whether it was an incident before the row
    owned: np.ndarray  # (channel, node)
    held: np.ndarray  # by node: the evidence in the channels that it owned before the row
    shows: bool  # whether the row extends it


class Claims:
    """All claims on one row, oldest first: ``add`` each, ``find_host``, and then ``hand_out``."""

    def __init__(self, chunk: Chunk, row: int, is_flagged: bool, offset: float) -> None:
        self.all: list[Claim] = []
        self._chunk, self._row, self._is_flagged = chunk, row, is_flagged
        self._surprise, self._kinship = chunk.surprises[row], Kinship(chunk, row)
        self._total = np.maximum(self._surprise.sum(axis=0), 1e-9)
        # The bar that one service must pass by itself, whatever the unrest that others cause.
        self._bar = min(max(np.expm1(-offset), constants.HOLD), _OBVIOUS)
        self.is_off = self._surprise > _OFF
        self.is_harmful = evidence.surprise_at(chunk.harm[row]) > self._bar
        self.is_taken = np.zeros(self.is_off.shape, bool)

    def add(self, episode: Episode, is_open: bool, owned: np.ndarray) -> None:
        """An episode shows while its leader is off, or its harm goes on.

        Only an incident needs no flag for that.
        """
        if (is_news := owned & self.is_harmful & (episode.totals.harm < 1)).any():
            # What it took in as merely unusual may have turned into a fault of its own.
            owned = owned & ~(is_news & ~self._kinship.of(episode, owned, is_open))
        held, leader = self._evidence_in(owned), episode.leader
        strength = min(held[leader], self._chunk.persistence[self._row, leader] * 2)
        shows = strength > constants.HOLD * self._bar or (owned & self.is_harmful).any()
        shows = (self._is_flagged or is_open) and shows
        shows = shows or (is_open and episode.stays_off(self._chunk, self._row))
        self.all.append(Claim(episode, is_open, owned, held, bool(shows)))
        self.is_taken |= owned

    def find_host(self, begin: Callable[[], Episode]) -> Claim | None:
        """Give a flagged row to an episode, or ``begin`` one, unless those that show explain it."""
        fresh = self._evidence_in(~self.is_taken)
        if fresh.max() > self._bar:
            return self._host_of(fresh, begin)
        if any(claim.shows for claim in self.all):
            return None
        # Unrest outlasts a burst of errors, and is no news while their page is open.
        is_paging = any(claim.is_open and claim.episode.is_urgent for claim in self.all)
        is_elsewhere = all(c.episode.quiet_steps and c.held.max() <= fresh.max() for c in self.all)
        if is_elsewhere and not is_paging:
            return self._host_of(fresh, begin)
        # Weak evidence, mostly where it was before or with no pause since: nothing new began.
        host = max(reversed(self.all), key=lambda claim: claim.held.max())
        host.shows = True
        return host

    def hand_out(self, host: Claim | None) -> None:
        """What is off and has no owner goes to the host, or else to an episode, if it is kin."""
        if host is not None and not (self.is_off & (host.owned | ~self.is_taken)).any():
            # Unrest may flag a row in which no channel is off by itself.
            self.is_off |= self._surprise == self._surprise.max()
        for heir in [host] * (host is not None) + [c for c in self.all[::-1] if c.shows]:
            if not (free := self.is_off & ~self.is_taken).any():
                return
            assert heir is not None
            free &= self._kinship.of(heir.episode, heir.owned, heir.is_open)
            heir.owned, self.is_taken = heir.owned | free, self.is_taken | free

    def _evidence_in(self, channels: np.ndarray) -> np.ndarray:
        """Each service's evidence, by the share of its surprise that lies in these channels."""
        services = self._chunk.services[self._row]
        return services * (self._surprise * channels).sum(axis=0) / self._total

    def _host_of(self, fresh: np.ndarray, begin: Callable[[], Episode]) -> Claim:
        """The latest episode that the origin of new evidence is kin to, or a new one."""
        cell = self._kinship.origin(int(fresh.argmax()), self._surprise * ~self.is_taken, self._bar)
        kin = (c for c in self.all[::-1] if self._kinship.of(c.episode, c.owned, c.is_open)[cell])
        host = next(kin, None)
        if host is None:
            nowhere, nothing = np.zeros_like(self.is_taken), np.zeros_like(self._total)
            self.all.append(host := Claim(begin(), False, nowhere, nothing, True))
        leader = cell[1] if host.episode.leader == NO_NODE else host.episode.leader
        host.episode, host.shows = replace(host.episode, leader=leader, spreading_steps=0), True
        if not self.is_taken[cell]:
            host.owned = host.owned.copy()
            host.owned[cell] = self.is_taken[cell] = self.is_off[cell] = True
        return host

"""Whether what is off in a service can have the same cause as an episode."""

import numpy as np

from skstgcl import _constants as constants
from skstgcl._incidents.episode import Episode
from skstgcl._scoring.chain import SILENT
from skstgcl._scoring.chunk import Chunk
from skstgcl._validation.kinds import BACKLOG, CAPACITY, ERRORS, RESOURCE, TRAFFIC, UNKNOWN, column


class Kinship:
    """For one row. It goes by the calls where they are known, by the symptoms, and by the clock."""

    def __init__(self, chunk: Chunk, row: int) -> None:
        self._chunk, self._row, system = chunk, row, chunk.model.system
        self._calls, self._clock = system.call_graph, system.clock
        # A silent or frozen service has lost capacity, for all that we can see.
        self._kinds = np.pad(system.channel_kinds, [(0, -SILENT), (0, 0)], constant_values=CAPACITY)
        self._is_outage = column("is_outage", self._kinds)

    def origin(self, node: int, surprise: np.ndarray, bar: float) -> tuple[int, int]:
        """The channel and the node that this node's trouble comes from, as far as calls tell."""
        channel = int(surprise[:, node].argmax())
        same = surprise * (self._kinds == self._kinds[channel, node]) * self._is_outage
        suspects = self._calls.below(node) & (same.max(axis=0) > bar)
        if suspects.any():
            node = min(
                np.flatnonzero(suspects).tolist(),
                key=lambda n: (self._calls.below(n) & suspects).sum(),
            )
            channel = int(same[:, node].argmax())
        return channel, node

    def of(self, episode: Episode, owned: np.ndarray, is_open: bool) -> np.ndarray:
        """(channel, node): those that may join the episode now."""
        leader, clock, kinds = episode.leader, self._clock, self._kinds
        is_leader = np.arange(kinds.shape[1]) == leader
        is_alike = np.isin(kinds, kinds[(owned | episode.has_owned) & is_leader])
        is_linked = self._calls.above(leader) | self._calls.below(leader)
        is_unknown = ~self._calls.is_known | ~self._calls.is_known[leader]
        # Load moves to and from the services that share a caller or a callee.
        is_near = is_linked | is_unknown | is_alike | np.isin(kinds, [TRAFFIC, RESOURCE])
        if not is_open:
            return is_leader | (is_near & (not episode.quiet_steps))

        # First errors count only once they have gone on, which is some rows after they spread.
        reach = np.where(kinds == ERRORS, clock.window_rows, clock.brief_rows)
        is_kin = is_near & (episode.spreading_steps <= reach)
        if not episode.quiet_steps:
            surprise = self._chunk.surprises[self._row].sum(axis=0)
            crept_up = self._chunk.persistence[self._row] > constants.HOLD * surprise
            is_kin |= (
                is_unknown
                & is_alike
                & (crept_up | owned)
                & (self._is_outage | np.isin(kinds, [TRAFFIC, UNKNOWN]))
            )
        is_old = episode.totals.n_rows > clock.rows_in_minutes(constants.LONG_MINUTES)
        if episode.is_urgent:
            is_kin |= is_linked & (is_alike | ~self._is_outage | (not is_old))
            # Where its load has moved, work may pile up or slow down.
            is_loaded = (owned & (kinds == TRAFFIC)).any(axis=0) & ~is_unknown
            is_kin |= is_loaded & (np.isin(kinds, [TRAFFIC, BACKLOG]) | (not is_old))
        else:
            is_kin |= ~is_unknown & ~self._is_outage & (is_linked | is_alike)
        # A notice that has stood for long must not lend its start to an outage.
        is_warning = is_old and not episode.is_urgent and not self._is_outage[owned].any()
        return np.where(is_leader, ~(self._is_outage & is_warning), is_kin)

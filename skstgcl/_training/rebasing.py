"""The baseline after ``partial_fit``: new data must not cost what it is too short to show."""

import numpy as np

from skstgcl._panel import rhythm, statistics
from skstgcl._panel.baseline import Baseline
from skstgcl._panel.clock import Clock, pieces
from skstgcl._panel.schema import Match, padded
from skstgcl._panel.table import Table


def rebase(
    old: Baseline, new: Baseline, deviation: np.ndarray, table: Table, match: Match, clock: Clock
) -> Baseline:
    """Merge two baselines, and rewrite ``deviation``, which is from ``new``, to match.

    Where the new rows are too few to learn the old rhythm again, a known series keeps its rhythm
    and spread, and only its centre moves. A series with no new data keeps everything.
    """
    shape = new.centre.shape
    old = Baseline(
        padded(old.centre, shape, np.nan),
        *(padded(a, shape, 0) for a in (old.spread, old.daily, old.weekly, old.daily_noise)),
    )
    cycle = rhythm.WEEKLY if len(old.weekly) else rhythm.DAILY
    seconds = old.seconds(table, clock)
    is_short = old.has_rhythm and not rhythm.can_learn(seconds, clock.step or 0.0, cycle)
    moves = is_short & (old.spread > 0) & ~np.isnan(new.centre)
    if moves.any():
        for rows in pieces(np.ones(len(deviation)), 256):
            standard = old.standardise(match.gather(table.values[rows]))
            from_old = standard - old.rhythm_at(seconds[rows]).level
            np.copyto(deviation[rows], from_old, where=moves & ~np.isnan(deviation[rows]))
    shift = moves * statistics.quantiles(statistics.evenly_spaced(deviation, 4096), 0.5)[0]
    deviation -= shift

    keeps = moves | np.isnan(new.centre)

    def merged(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        bins = (max(len(ours), len(theirs)), *shape)
        return np.where(keeps, padded(ours, bins, 0), padded(theirs, bins, 0))

    return Baseline(
        np.where(keeps, old.centre + shift * old.spread, new.centre),
        np.where(keeps, old.spread, new.spread),
        merged(old.daily, new.daily),
        merged(old.weekly, new.weekly),
        merged(old.daily_noise, new.daily_noise),
    )

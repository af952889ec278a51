"""How far each series goes in its usual life, for each duration."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from skstgcl import _constants as constants
from skstgcl._baseline.baseline import Baseline
from skstgcl._scoring.durations import durations_for
from skstgcl._scoring.system import System
from skstgcl._validation.kinds import ERRORS, SPACE, column

N_BRIEF = 3
"""What the neighbours leave unexplained is judged for the first three durations."""

_LEAST_PEERS = 4


@dataclass(frozen=True)
class Peaks:
    """The history's daily maxima of one residual, in short. Arrays are (duration, metric, node).

    A model saves these and derives its bars, so that a later version can derive others.
    """

    highest: np.ndarray  # outside the history's own incidents
    weekly: np.ndarray  # that two days a week reach, with an allowance for a short history
    habit: np.ndarray  # that many days reach, incidents or not
    scale: np.ndarray  # (metric, node): the residual's usual size, with that allowance


def bars_of(
    peaks: Peaks, n_scales: float, n_changes: float, system: System, baseline: Baseline
) -> np.ndarray:
    """(duration, metric, node): more than the series does, than noise does, and than matters."""
    rows = _rows(system)[: len(peaks.weekly)]
    least_change = baseline.transform.least_change
    usual = np.maximum(peaks.weekly, peaks.habit)
    is_brief = rows.ravel() <= 2 * system.clock.brief_rows
    shared = _among_peers(peaks.highest[is_brief] / least_change, system) * least_change
    usual[is_brief] = np.maximum(usual[is_brief], shared * (1 - _rarity(system, baseline)))
    beyond = np.minimum(constants.BAR_MARGIN * usual, usual + constants.MOST_BAR_MARGIN)
    noise = n_scales * peaks.scale * rows**-constants.NOISE_POWER
    least = n_changes * _least(rows, constants.BRIEF_MINUTES, system, baseline)
    return np.maximum.reduce([beyond, noise, least]).astype(np.float32)


def least_harm(system: System, baseline: Baseline) -> np.ndarray:
    """(duration, metric, node): what it takes to page, and infinite where nothing does."""
    rows, kinds = _rows(system), system.kind_grid
    harm = column("least_harm", kinds) * _least(rows, constants.LONG_MINUTES, system, baseline)
    factor = np.where(system.is_inner_traffic, constants.INNER_TRAFFIC_FACTOR, 1)
    harm *= factor
    # Use with no known limit pages only while it climbs.
    harm[:, (kinds == SPACE) & (baseline.transform.ceiling == 0)] = np.inf
    minutes = system.clock.minutes_in(rows)
    patience = (factor * column("patience", kinds)).clip(max=minutes.max())
    has_lasted = (minutes >= patience) & (rows > 1)
    return np.where(has_lasted, harm, np.inf).astype(np.float32)


def _rows(system: System) -> np.ndarray:
    return np.reshape(durations_for(system.clock), (-1, 1, 1))


def _least(rows: np.ndarray, minutes: float, system: System, baseline: Baseline) -> np.ndarray:
    """The least change, raised for each duration that is shorter than ``minutes``.

    Of rare errors it is the number that counts, and that adds up over time.
    """
    haste = np.maximum(1, minutes / system.clock.minutes_in(rows)) ** constants.HASTE_POWER
    spread_out = 1 - np.minimum(1, system.clock.window_rows / rows)
    return baseline.transform.least_change * haste * (1 - _rarity(system, baseline) * spread_out)


def _rarity(system: System, baseline: Baseline) -> np.ndarray:
    return baseline.under_knee * (system.kind_grid == ERRORS)


def _among_peers(peaks: np.ndarray, system: System) -> np.ndarray:
    """What half the series of a metric have done, such as warming up, the others will do too."""
    cells, shared = system.schema.cells, np.zeros((len(peaks), peaks[:1].size))
    by_metric = pd.DataFrame(peaks.reshape(shared.shape)[:, cells].T).groupby(system.metric_numbers)
    is_enough = by_metric.transform("count") >= _LEAST_PEERS
    shared[:, cells] = by_metric.transform("median").where(is_enough, 0).T
    return shared.reshape(peaks.shape)

"""The training rows, as the network and its calibration take them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skstgcl import _constants as constants
from skstgcl._arrays import Array, beside, namespace, to_host
from skstgcl._baseline import statistics
from skstgcl._baseline.baseline import Baseline, Deviations
from skstgcl._baseline.transform import State
from skstgcl._blocks import in_whole_blocks
from skstgcl._scoring.load import OwnLoad, learn_elasticity
from skstgcl._validation.clock import chunks
from skstgcl._validation.kinds import ERRORS

_HELD_OUT_SHARE = 0.2
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class History:
    """Deviations are (time, metric, node)."""

    lasting: Array
    recent: Array  # NaN in the history's own incidents
    busy: Array  # (time, node): the expected load over the usual one, on the log scale
    steps: np.ndarray  # from the row before
    seconds: np.ndarray
    n_fitted: int  # the later rows are held out from the network
    n_with_data: int
    scale: np.ndarray  # (metric, node): the usual size of ``recent``
    elasticity: np.ndarray
    rows_per_day: int

    @classmethod
    def learn(
        cls,
        baseline: Baseline,
        kinds: np.ndarray,
        lasting: Array,
        steps: np.ndarray,
        seconds: np.ndarray,
        rows_per_day: int,
    ) -> tuple[Self, Baseline]:
        """Also return the baseline with its level where the history left it."""
        xp, (placed, own_load) = namespace(lasting), beside(lasting, (baseline, OwnLoad(kinds)))
        recent, busy = xp.empty_like(lasting), xp.empty_like(lasting[:, 0])
        for rows, deviations, state in replay(placed, lasting, steps, seconds, _ROWS_AT_ONCE):  # noqa: B007
            recent[rows] = deviations.recent
            busy[rows] = own_load(
                deviations.seasonal + deviations.level - placed.seasonality.centre
            )
        start, anchor = to_host((state["level"], state["anchor"]))
        ended = replace(baseline, level=replace(baseline.level, start=start, start_anchor=anchor))

        (with_data,) = np.nonzero(statistics.has_data(recent, axis=(1, 2)))
        n_fitted = int(with_data[-max(1, round(_HELD_OUT_SHARE * len(with_data)))])
        transform, scales = baseline.transform, []
        for nodes in statistics.some_nodes(recent):
            some, least = recent[:, :, nodes], transform.least_scale[:, nodes]
            usual = np.maximum(statistics.robust_scale(some), least)
            limit = np.maximum(constants.SUDDEN * usual, transform.least_change[:, nodes])
            is_off = abs(some) > beside(some, limit)
            some[statistics.lasting(is_off, constants.INCIDENT_ROWS)] = np.nan
            scales.append(
                np.maximum(statistics.robust_scale(some, constants.SCALE_QUANTILE), least)
            )
        rows = statistics.evenly_spaced(with_data, 2 * _ROWS_AT_ONCE)
        logs = placed.seasonality.at(seconds[rows]) + lasting[beside(lasting, rows)]
        elasticity = learn_elasticity(logs + 0 * recent[beside(lasting, rows)], kinds)
        elasticity *= 1 - baseline.under_knee * (kinds == ERRORS)
        used = slice(with_data[-1] + 1)
        arrays = lasting[used], recent[used], busy[used], steps[used], seconds[used]
        counts = n_fitted, len(with_data)
        return cls(*arrays, *counts, np.hstack(scales), elasticity, rows_per_day), ended


def replay(
    baseline: Baseline, lasting: Array, steps: np.ndarray, seconds: np.ndarray, most_rows: int
) -> Iterator[tuple[slice, Deviations, State]]:
    """The baseline's deviations for the history, whose own cycles its profiles must not know."""
    state = State()
    for stretch in chunks(steps, len(steps)):
        for rows in in_whole_blocks(stretch.start, stretch.stop, most_rows):
            seasonal = baseline.seasonality.at(seconds[rows])
            deviations, state = baseline.follow(None, seasonal, lasting[rows], state)
            yield rows, deviations, state

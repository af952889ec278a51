"""Telling an outbreak from a lone error, in series whose history shows no error to measure by."""

import numpy as np
import pandas as pd

from skstgcl import _constants as constants
from skstgcl._arrays import Array, may_hold, namespace, running_max
from skstgcl._baseline import statistics
from skstgcl._baseline.baseline import Baseline
from skstgcl._baseline.transform import State
from skstgcl._scoring.system import System
from skstgcl._validation.kinds import ERRORS

_SAME_VALUE = 0.01  # rate() stretches one error by a little more or less in each row


class FirstErrors:
    """Its series are the ``cells`` that were always 0, and then each service's new errors."""

    def __init__(self, system: System, baseline: Baseline) -> None:
        knee, places = baseline.transform.knee, system.schema.cells
        self.cells = ((system.kind_grid == ERRORS) & (knee == 0)).nonzero()
        self.window, self.horizon = system.clock.window_rows, baseline.level.horizon
        self.brief = system.clock.brief_rows
        # Other services' series of the same metric show how large a few errors are.
        knees, few = pd.Series(np.where(knee > 0, knee, np.inf).flat[places]), np.zeros(knee.shape)
        few.flat[places] = knees.groupby(system.metric_numbers).transform("min")
        known = few[system.kind_grid == ERRORS]
        of_any = known.max() if len(known) else np.inf  # a new column may be of any of the metrics
        few = np.concatenate([few[self.cells], np.full(knee.shape[1], of_any)])
        self.many = constants.KNEE_RATIO * few

    def apply(self, values: Array, new_errors: Array, state: State) -> tuple[Array, State]:
        """Mark the (time, series) errors that are many or go on, up to the horizon.

        A lone error shows in one row, or as one value for the length of a ``rate()`` window.
        Errors with shorter pauses than that between them are one spell.
        """
        xp = namespace(values)
        errors = xp.concat([values[:, *self.cells], new_errors], axis=1)
        has_errors = errors > 0
        if not (state or may_hold(has_errors)):
            return has_errors, {}
        pause = statistics.run_lengths(~has_errors, state.get("pause", self.window))
        age = statistics.run_lengths(pause < self.window, state.get("age", 0))

        def count_in_spell(mask: Array, carried: Array | int) -> Array:
            total = xp.cumulative_sum(xp.astype(mask, xp.int64), axis=0) + carried
            return total - running_max(xp.where(age == 0, total, 0))

        before = xp.concat([state.get("previous", 0 * errors[0])[None], errors[:-1]])
        n_rows = count_in_spell(has_errors, state.get("rows", 0))
        is_news = has_errors & ~(abs(errors - before) <= _SAME_VALUE * errors)
        n_values = count_in_spell(is_news, state.get("values", 0))
        # A second lone error brings other values too, but few of them.
        outlasts = n_rows > xp.where(n_values > 1, 2 * self.brief, self.window)
        goes_on = has_errors & (outlasts | (n_values > 3) | (errors > self.many))
        after = {"pause": pause, "age": age, "rows": n_rows, "values": n_values, "previous": errors}
        state = {name: rows[-1] for name, rows in after.items()} if may_hold(age[-1]) else {}
        return goes_on & (age <= self.horizon), state

    def accept(self, state: State, series: np.ndarray, new_errors: np.ndarray) -> State:
        """Let the spells of these (metric, node) series and nodes count as past the horizon."""
        if not state:
            return state
        is_accepted = np.concatenate([series[self.cells], new_errors])
        return state | {"age": np.where(is_accepted, self.horizon, state["age"])}

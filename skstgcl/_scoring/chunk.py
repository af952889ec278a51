"""What the stages made of some rows, as incidents and readouts take it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skstgcl._arrays import to_host
from skstgcl._baseline.baseline import Deviations
from skstgcl._scoring.chain import Outputs, Rows
from skstgcl._scoring.durations import durations_for
from skstgcl._scoring.model import Model
from skstgcl._validation.clock import LONG_GAP_STEPS
from skstgcl._validation.kinds import HEADROOM, column
from skstgcl._validation.names import Name


@dataclass(frozen=True)
class Chunk:
    """The new rows of the chain's outputs, in NumPy. Only what is read leaves the device."""

    model: Model
    span: slice  # of the caller's table
    new_error_names: dict[int, Name]  # by node
    outputs: Outputs  # they may begin with rows of an unfinished block that were scored before

    @cached_property
    def rows(self) -> Rows:
        return Rows(*map(self._read, self.outputs.rows))

    @cached_property
    def deviations(self) -> Deviations:
        *by_row, anchors = self.outputs.deviations
        return Deviations._make([*map(self._read, by_row), anchors])

    @cached_property
    def predicted_mean(self) -> np.ndarray:
        return self._read(self.outputs.predicted.mean)

    @cached_property
    def stale_for(self) -> np.ndarray:
        return self._read(self.outputs.stale_for)

    @cached_property
    def surprises(self) -> np.ndarray:
        return self._read(self.outputs.judged.surprises)

    @cached_property
    def harm(self) -> np.ndarray:
        return self._read(self.outputs.judged.harm)

    @cached_property
    def services(self) -> np.ndarray:
        return self._read(self.outputs.services)

    @cached_property
    def persistence(self) -> np.ndarray:
        return self._read(self.outputs.judged.persistence)

    @cached_property
    def scores(self) -> np.ndarray:
        return self._read(self.outputs.scores)

    @cached_property
    def expected(self) -> np.ndarray:
        """From each series' own history alone, since a fault's victims mislead the network."""
        return self.model.baseline.expected(self.deviations)

    @cached_property
    def rows_left(self) -> np.ndarray:
        """(time, metric, node): until what drains is used up; infinite where no limit is known."""
        transform, kinds = self.model.baseline.transform, self.model.system.kind_grid
        cells, left = (
            column("runs_out", kinds).nonzero(),
            np.full(self.deviations.values.shape, np.inf),
        )
        room = abs(self.deviations.values - transform.ceiling)[:, *cells]
        climb = self._read(self.outputs.judged.sizes.climb)
        has_limit = ((transform.ceiling > 0) | (kinds == HEADROOM))[cells]
        with np.errstate(divide="ignore", invalid="ignore"):
            # The climb is that of the middle of its window, when more was left.
            rows = (
                room / (room + transform.knee[cells]) / climb
                - durations_for(self.model.clock)[-1] / 2
            )
        left[:, *cells] = np.where(has_limit & (climb > 0) & (room == room), rows.clip(0), np.inf)
        return left

    @property
    def steps(self) -> np.ndarray:
        return self._read(self.outputs.rows.steps)

    @property
    def follows_gap(self) -> bool:
        return self.steps[0] > LONG_GAP_STEPS

    def _read(self, array: Any) -> np.ndarray:
        return to_host(array[self.span.start - self.span.stop :])

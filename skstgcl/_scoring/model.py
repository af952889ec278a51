"""Everything that a fit learns. It is never changed, so threads and streams can share it."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from skstgcl._baseline.baseline import Baseline
from skstgcl._scoring.evidence import Unrest
from skstgcl._scoring.harm import Harm
from skstgcl._scoring.predictor import Predictor
from skstgcl._scoring.scales import Scales, largest_sizes
from skstgcl._scoring.silence import Silence
from skstgcl._scoring.threshold import Tail
from skstgcl._validation.calls import numbered_calls
from skstgcl._validation.clock import Clock
from skstgcl._validation.differences import warn_of_other_columns
from skstgcl._validation.kinds import (
    CAPACITY,
    ERRORS,
    RESOURCE,
    TRAFFIC,
    kind_of,
    kinds_by_metric,
    kinds_in_grid,
    metric_of,
)
from skstgcl._validation.names import Name, parse_label
from skstgcl._validation.schema import ABSENT, Match, Schema
from skstgcl._validation.table import Table


@dataclass(frozen=True)
class System:
    """What is known of the series before anything is learned from their values."""

    schema: Schema
    clock: Clock
    kinds: dict[Name, str]  # of each metric; the user's overrides may name more
    reads_names: bool
    calls: list[tuple[str, str]]  # (caller, callee), also of services that have no metrics
    scale_to_zero: list[str]

    @cached_property
    def kind_grid(self) -> np.ndarray:
        return kinds_in_grid(self.schema, self.kinds)

    @cached_property
    def channel_kinds(self) -> np.ndarray:
        """The grid, with a last row for errors that the fit never saw."""
        return np.pad(self.kind_grid, [(0, 1), (0, 0)], constant_values=ERRORS)

    @cached_property
    def symptoms(self) -> np.ndarray:
        """As ``channel_kinds``: one number for each metric that can spread along calls, or -1."""
        numbers = np.full(self.channel_kinds.shape, -1)
        numbers.flat[self.schema.cells] = self.schema.series_index.codes[1] + 1
        numbers[self.channel_kinds == ERRORS] = 0
        return np.where(np.isin(self.channel_kinds, [CAPACITY, TRAFFIC, RESOURCE]), -1, numbers)

    @cached_property
    def is_series(self) -> np.ndarray:
        """(metric, node): services with fewer metrics than others leave cells empty."""
        return np.isin(np.arange(self.kind_grid.size), self.schema.cells).reshape(self.schema.shape)

    @cached_property
    def can_report(self) -> np.ndarray:
        """Services with a series whose absence means something, as that of errors does not."""
        return (self.is_series & (self.kind_grid != ERRORS)).any(axis=0)

    @cached_property
    def may_stop(self) -> np.ndarray:
        return np.isin([str(node) for node in self.schema.nodes], self.scale_to_zero)

    @cached_property
    def numbered_calls(self) -> np.ndarray:
        return numbered_calls(self.calls, self.schema.nodes)

    @property
    def metric_kinds(self) -> dict[Name, str]:
        return kinds_by_metric(self.schema, self.kinds)

    def new_errors(self, match: Match) -> dict[Hashable, tuple[int, Name]]:
        """The error columns of known services that the fit never saw, with node and metric."""
        if not (match.unknown and self.reads_names):
            return {}
        number = {node: place for place, node in enumerate(self.schema.nodes)}
        columns = {label: parse_label(label, self.schema.drop_prefix) for label in match.unknown}
        return {
            label: (number[node], metric)
            for label, (node, metric, lag) in columns.items()
            if node in number
            and not lag
            and kind_of(metric_of((node, metric)), self.kinds) == "errors"
        }


@dataclass(frozen=True)
class Model:
    system: System
    baseline: Baseline
    silence: Silence
    predictor: Predictor
    scales: Scales
    unrest: Unrest
    tail: Tail
    n_rows: int

    @property
    def schema(self) -> Schema:
        return self.system.schema

    @property
    def clock(self) -> Clock:
        return self.system.clock

    @property
    def horizon(self) -> int:
        """Rows after which a change is the new normal."""
        return self.baseline.level.horizon

    @property
    def channel_shape(self) -> tuple[int, int]:
        """A service's channels are its metrics, new errors, silence and frozen values."""
        return self.schema.n_metrics + 3, len(self.schema.nodes)

    @cached_property
    def harm(self) -> Harm:
        return Harm(self.system.kind_grid, self.predictor.neighbours, self.system.may_stop)

    @cached_property
    def largest_size(self) -> np.ndarray:
        return largest_sizes(self.system.kind_grid, self.scales, self.baseline.transform)

    @cached_property
    def largest_own(self) -> np.ndarray:
        return np.where(self.system.kind_grid == RESOURCE, self.largest_size, np.inf).astype(
            np.float32
        )

    @cached_property
    def had_no_errors(self) -> np.ndarray:
        return (self.system.kind_grid == ERRORS) & (self.baseline.transform.knee == 0)

    def threshold(self, false_alarm_rate: float | pd.Timedelta) -> float:
        return self.tail.threshold(false_alarm_rate, self.clock, self.unrest, self.n_rows)

    def unscored(self, table: Table, match: Match) -> list[Hashable]:
        """Columns that are new, or that have data now and had none in the fit."""
        scored = self.system.new_errors(match)
        unknown = [label for label in match.unknown if label not in scored]
        blind = match.source[np.isnan(self.baseline.transform.knee) & (match.source != ABSENT)]
        if not len(blind):
            return unknown
        awake = blind[np.isfinite(table.values[:, blind]).any(axis=0)]
        return unknown + list(awake.tolist() if table.columns is None else table.columns[awake])

    def warn_of_differences(self, table: Table, match: Match) -> None:
        missing = [s for s in match.missing if self.system.kinds[metric_of(s)] != "errors"]
        warn_of_other_columns(self.schema, table, self.unscored(table, match), missing)
        self.clock.warn_of_other_step(table.index)

"""What is known of the series before anything is learned from their values."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from skstgcl._validation.calls import CallGraph, numbered_calls
from skstgcl._validation.clock import Clock
from skstgcl._validation.kinds import (
    BACKLOG,
    ERRORS,
    LATENCY,
    SUCCESS,
    TRAFFIC,
    UNKNOWN,
    kind_of,
    kinds_by_metric,
    kinds_in_grid,
    may_be_fullness,
    metric_of,
)
from skstgcl._validation.names import Name, parse_label
from skstgcl._validation.schema import Match, Schema
from skstgcl._validation.units import SHARES, unit_of


@dataclass(frozen=True)
class System:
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
    def unit_grid(self) -> np.ndarray:
        grid = np.full(self.schema.shape, "", object)
        if self.reads_names:
            units = {m: unit_of(m) or "ratio" * may_be_fullness(m) for m in self.kinds}
            grid.flat[self.schema.cells] = [
                units[metric_of(series)] for series in self.schema.series
            ]
        return grid

    @cached_property
    def metric_numbers(self) -> np.ndarray:
        """For each series; equal for those of one metric."""
        return pd.factorize(np.array([*map(metric_of, self.schema.series)], object))[0]

    @cached_property
    def is_requests(self) -> np.ndarray:
        return (self.kind_grid == TRAFFIC) & (self.unit_grid != "bytes")

    @cached_property
    def is_inner_traffic(self) -> np.ndarray:
        """Traffic that users do not send themselves: bytes, the calls of other services, and work
        taken from a queue, where a stall shows in the backlog.
        """
        is_called = np.isin(np.arange(len(self.schema.nodes)), self.numbered_calls[:, 1])
        has_queue = (self.kind_grid == BACKLOG).any(axis=0) & ~(self.kind_grid == LATENCY).any(
            axis=0
        )
        return (self.kind_grid == TRAFFIC) & (is_called | has_queue | ~self.is_requests)

    @cached_property
    def errors_and_requests(self) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        """The cells of counts of errors, and of the one count of requests that each is part of."""
        is_count = (self.kind_grid == ERRORS) & ~np.isin(self.unit_grid, [*SHARES, "rate"])
        metrics, nodes = (is_count & (self.is_requests.sum(axis=0) == 1)).nonzero()
        return (metrics, nodes), (self.is_requests.argmax(axis=0)[nodes], nodes)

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
        return np.where(
            np.isin(self.channel_kinds, [UNKNOWN, LATENCY, ERRORS, SUCCESS]), numbers, -1
        )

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

    @cached_property
    def call_graph(self) -> CallGraph:
        return CallGraph(self.numbered_calls, len(self.schema.nodes))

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

"""Everything that a fit learns. It is never changed, so threads and streams can share it."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skstgcl._panel.baseline import Baseline
from skstgcl._panel.calls import numbered_calls
from skstgcl._panel.clock import Clock
from skstgcl._panel.schema import ABSENT, Match, Schema
from skstgcl._panel.table import Table, list_some
from skstgcl._scoring.encoder import Encoded, Encoder
from skstgcl._scoring.evidence import Gauge, Signs
from skstgcl._scoring.threshold import Threshold
from skstgcl._scoring.views import View


@dataclass(frozen=True)
class Views:
    level: View
    error: View
    change: View

    def signs(self, deviation: np.ndarray, encoded: Encoded) -> Signs:
        return Signs(
            self.level.node_energy(deviation),
            self.error.node_energy(encoded.error),
            self.change.node_energy(encoded.change),
            encoded.fault,
        )


@dataclass(frozen=True)
class Model:
    schema: Schema
    clock: Clock
    baseline: Baseline
    horizon: int  # rows after which a shift is the new normal
    calls: list[tuple[str, str]]  # (caller, callee), also of services that have no metrics
    encoder: Encoder
    views: Views
    system_gauge: Gauge
    node_gauge: Gauge
    threshold: Threshold
    n_rows: int

    @cached_property
    def numbered_calls(self) -> np.ndarray:
        return numbered_calls(self.calls, self.schema.nodes)

    def unscored(self, table: Table, match: Match) -> list[Hashable]:
        """Columns that are new, or that have data now and had none in the fit."""
        blind = match.source[np.isnan(self.baseline.centre) & (match.source != ABSENT)]
        if not len(blind):
            return match.unknown
        awake = blind[np.isfinite(table.values[:, blind]).any(axis=0)]
        return match.unknown + list(
            awake.tolist() if table.columns is None else table.columns[awake]
        )

    def warn_of_differences(self, table: Table, match: Match) -> None:
        if unscored := self.unscored(table, match):
            _warn(
                f"X has columns that the fit did not learn, and that are not scored: "
                f"{list_some(unscored)}. Call partial_fit to take them in."
            )
        if match.missing:
            _warn(f"X lacks the series {list_some(match.missing)}. They count as silent.")
        if (table.columns is None) == bool(self.schema.labels):
            _warn(
                "Only one of X and the training data has feature names, so columns are matched "
                "by position."
            )
        self.clock.warn_of_other_step(table.index)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=5)

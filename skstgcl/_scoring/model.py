"""Everything that a fit learns. It is never changed, so threads and streams can share it."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skstgcl._panel.baseline import Baseline
from skstgcl._panel.calls import numbered_calls
from skstgcl._panel.clock import Clock
from skstgcl._panel.differences import warn_of_other_columns
from skstgcl._panel.schema import ABSENT, Match, Schema
from skstgcl._panel.table import Table
from skstgcl._scoring.encoder import Encoder
from skstgcl._scoring.evidence import Gauge
from skstgcl._scoring.signs import Views
from skstgcl._scoring.threshold import Threshold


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
        warn_of_other_columns(self.schema, table, self.unscored(table, match), match.missing)
        self.clock.warn_of_other_step(table.index)

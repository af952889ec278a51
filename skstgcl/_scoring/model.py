"""Everything that a fit learns. It is never changed, so threads and streams can share it."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from skstgcl._arrays import to_device
from skstgcl._baseline.baseline import Baseline
from skstgcl._scoring.bars import Peaks
from skstgcl._scoring.predictor import Predictor
from skstgcl._scoring.silence import Silence
from skstgcl._scoring.stages import Judging, Measuring, Stages
from skstgcl._scoring.system import System
from skstgcl._scoring.threshold import Tail
from skstgcl._scoring.unrest import Noise, Unrest
from skstgcl._validation.clock import Clock
from skstgcl._validation.differences import warn_of_other_columns
from skstgcl._validation.kinds import metric_of
from skstgcl._validation.schema import ABSENT, Match, Schema
from skstgcl._validation.table import Table


@dataclass(frozen=True)
class Model:
    system: System
    baseline: Baseline
    silence: Silence
    predictor: Predictor
    own: Peaks
    unexplained: Peaks
    noise: Noise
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
    def _stages(self) -> dict[str, Stages]:
        return {}

    def stages_on(self, device: str) -> Stages:
        if device not in self._stages:
            measuring = Measuring(self.system, self.baseline, self.predictor)
            judging = Judging(self.system, self.baseline, self.own, self.unexplained, self.noise)
            stages = Stages(self.system, measuring, judging, self.silence)
            self._stages[device] = to_device(stages, device)
        return self._stages[device]

    def threshold(self, false_alarm_rate: float | pd.Timedelta) -> float:
        return self.tail.threshold(false_alarm_rate, self.clock, self.n_rows)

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

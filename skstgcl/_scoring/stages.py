"""All that the chain reads of a model for each chunk, worked out once and put on one device.

Each part needs more of a fit than the one before it, so a fit can run the chain as far as it has
learned it.
"""

import numpy as np

from skstgcl import _constants as constants
from skstgcl._baseline.baseline import Baseline
from skstgcl._scoring.bars import Peaks, bars_of, least_harm
from skstgcl._scoring.first_errors import FirstErrors
from skstgcl._scoring.harm import Harm
from skstgcl._scoring.load import Load
from skstgcl._scoring.predictor import Predictor
from skstgcl._scoring.residuals import Excess
from skstgcl._scoring.silence import Silence
from skstgcl._scoring.sizing import Sizing
from skstgcl._scoring.system import System
from skstgcl._scoring.unrest import Noise
from skstgcl._validation.kinds import ERRORS, RESOURCE, TRAFFIC, UNKNOWN, column


class Measuring:
    """From deviations to residuals."""

    def __init__(self, system: System, baseline: Baseline, predictor: Predictor) -> None:
        self.baseline = baseline
        load = Load(system.kind_grid, predictor.neighbours, predictor.elasticity)
        self.excess = Excess(
            system.kind_grid, load, system.may_stop, predictor.scale, baseline.seasonality
        )


class Judging:
    """From residuals to evidence and harm."""

    def __init__(
        self, system: System, baseline: Baseline, own: Peaks, unexplained: Peaks, noise: Noise
    ) -> None:
        kinds, self.noise, self.horizon = system.kind_grid, noise, baseline.level.horizon
        self.sizing = Sizing(
            bars_of(own, constants.SUDDEN, constants.MARGIN, system, baseline),
            bars_of(
                unexplained,
                constants.BAR_Z,
                constants.MARGIN * constants.BAR_MARGIN,
                system,
                baseline,
            ),
            least_harm(system, baseline),
            kinds,
        )
        self.harm, self.first_errors = Harm(system, baseline), FirstErrors(system, baseline)
        # A sudden change is no noise, unless we do not know it to be harmful.
        may_be_noise = np.isin(kinds, [UNKNOWN, RESOURCE])
        self.sudden = np.where(may_be_noise, np.float32(np.inf), baseline.level.sudden)
        self.is_known = kinds != UNKNOWN
        # An outage need not wait for the joint evidence, or until it has lasted, to be flagged.
        is_felt = column("is_outage", kinds) | (kinds == TRAFFIC)
        self.voice = (is_felt / constants.OUTAGE_BARS).astype(np.float32)
        # One series that repeats its value may just be at rest.
        self.must_alarm = np.stack([system.is_series.sum(axis=0) > least for least in (0, 1)])
        self.silent_rows = system.clock.rows_in_minutes(constants.SILENT_MINUTES)


class Stages:
    def __init__(
        self, system: System, measuring: Measuring, judging: Judging, silence: Silence
    ) -> None:
        self.measuring, self.judging, self.silence = measuring, judging, silence
        self.is_errors, self.can_report = system.kind_grid == ERRORS, system.can_report

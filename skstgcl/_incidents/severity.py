"""How much harm an incident does, in a unit that all incidents share."""

import numpy as np

from skstgcl import _constants as constants
from skstgcl._incidents.ranking import traffic_of
from skstgcl._incidents.totals import Totals
from skstgcl._scoring.chain import FROZEN, SILENT
from skstgcl._scoring.model import Model
from skstgcl._validation.kinds import BACKLOG, ERRORS, HIT_RATIO, SUCCESS, TRAFFIC, column


def severity(model: Model, totals: Totals, is_own: np.ndarray) -> float:
    """The sum, over the services, of the share of their work that was lost or late at the worst.

    A warning sign, such as resource use, counts for a fraction of that.
    """
    kinds = model.system.channel_kinds
    observed, expected, deviation = np.nan_to_num(totals.at_worst)
    share = -np.expm1(-np.abs(deviation))
    extra = (observed - expected).clip(0)
    traffic = traffic_of(kinds, totals.means[1])
    # Traffic stands in for the requests that succeeded, which keeps any unit under 1.
    failing = np.where(np.isnan(traffic), constants.HOLD, extra / (extra + traffic))
    share = np.where(kinds == ERRORS, failing**0.5, share)
    is_share = np.isin(kinds, [SUCCESS, HIT_RATIO]) & (expected > 0)
    lost = (1 - observed / np.where(is_share, expected, 1)).clip(0, 1)
    share = np.where(is_share, lost**0.5, share)
    is_felt = column("is_outage", kinds) | (kinds == BACKLOG)
    is_felt |= (kinds == TRAFFIC) & (deviation < 0)

    harm = np.zeros(is_own.shape)
    harm[:SILENT] = share * np.where(is_felt, 1, constants.WARNING_HARM)
    harm[SILENT], harm[FROZEN] = 1, constants.WARNING_HARM
    harm *= is_own & (totals.surprise > constants.HOLD * np.minimum(totals.n_rows, 2))
    return float((1 - (1 - harm).prod(axis=0)).sum())

"""Linear centres and profiles, put on the log scale."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from skstgcl import _constants as constants
from skstgcl._baseline.baseline import Baseline, without_flat_profiles
from skstgcl._baseline.level import Level
from skstgcl._baseline.seasonality import DAY, WEEK, Seasonality, profile_at
from skstgcl._baseline.transform import Transform
from skstgcl._migration.format_1.series import SavedSeries
from skstgcl._scoring.system import System
from skstgcl._validation.kinds import BACKLOG, ERRORS, HIT_RATIO, SUCCESS, UNKNOWN, column

_QUARTILE = float(ndtri(0.75))
_NOISE_POWER, _LEAST_NOISE = 0.75, 0.4  # format 1 flattened and cut its profile of the noise
_MOST_LONE_ERROR = 3.0  # format 1 took a series' spikes for a third of their height


def convert_baseline(series: SavedSeries, system: System, horizon: int) -> Baseline:
    transform = _transform(series, system)
    rows = system.clock.rows_in_minutes(constants.LEVEL_MINUTES)
    scale = on_log_scale(series.spread, series, transform)
    level = Level.learn(scale, transform.least_change, system.kind_grid, rows, horizon)
    return Baseline(transform, _seasonality(series, transform), level)


def on_log_scale(size: np.ndarray, series: SavedSeries, transform: Transform) -> np.ndarray:
    """What a rise of this size from the centre comes to; 0 where there is no unit."""
    reference = transform.knee + np.abs(series.centre - transform.ceiling)
    return np.log1p(size / np.where(reference > 0, reference, np.inf)).astype(np.float32)


def spread_through_day(series: SavedSeries, transform: Transform, n_rows: int) -> np.ndarray:
    """(time, metric, node), on the log scale, where the same noise counts for more in a trough."""
    seconds = np.linspace(0, DAY, n_rows)
    level = np.abs(series.centre + _at(series.daily, seconds))
    level = np.maximum(level, _LEAST_NOISE * series.centre)
    spread = series.spread * (1 + _at(series.daily_noise, seconds)) ** (1 / _NOISE_POWER)
    return on_log_scale(spread, replace(series, centre=level), transform)


def _at(profile: np.ndarray, seconds: np.ndarray) -> np.ndarray | float:
    return profile_at(profile, seconds, DAY) if len(profile) else 0.0


def to_logs(values: np.ndarray, series: SavedSeries, transform: Transform) -> np.ndarray:
    """A linear profile may dip under 0, where only a signed series can follow it."""
    floor = np.where(_is_signed(series), -np.inf, 0)
    return np.nan_to_num(transform.forward(np.maximum(values, floor)))


def _is_signed(series: SavedSeries) -> np.ndarray:
    """Whether a quarter of the values may be negative. A median of exactly 0 is a rare count's."""
    return (series.centre != 0) & (series.centre < _QUARTILE * series.whole_spread)


def _transform(series: SavedSeries, system: System) -> Transform:
    kinds, is_signed = system.kind_grid, _is_signed(series)
    spike = series.step * series.spikiness * np.minimum(series.spikiness, _MOST_LONE_ERROR)
    typical = np.maximum(np.abs(series.centre), _QUARTILE * series.whole_spread)
    typical = np.where(series.centre == 0, spike, typical)
    # Format 1 measured on a linear scale, which is kept where no kind calls for another.
    knee = constants.KNEE_RATIO ** np.where((kinds == UNKNOWN) | is_signed, 1, -1)
    knee[is_signed] *= constants.KNEE_RATIO  # all but linear, as their spreads were measured
    slope = np.where(is_signed, constants.LEAST_SCALE, 1) / (1 + knee)
    is_errors, is_rare = kinds == ERRORS, np.isin(kinds, [ERRORS, BACKLOG]) & (series.centre == 0)
    knee = np.where(is_rare, constants.LONE_ERROR_KNEE, knee) * typical
    # Errors that were absent throughout were 0.
    knee[is_errors & np.isnan(knee) & ~np.isnan(series.centre).all(axis=0)] = 0
    # A share of successes is measured by its failures.
    is_share = np.isin(kinds, [SUCCESS, HIT_RATIO]) & ~is_signed & (series.centre > 0)
    ceiling = is_share * np.select([series.centre <= 1, series.centre <= 100], [1.0, 100.0])
    limits = constants.LEAST_FAILING * ceiling / 2, ceiling / constants.KNEE_RATIO
    knee = np.where(ceiling > 0, np.clip(constants.LONE_ERROR_KNEE * spike, *limits), knee)
    least_change = column("least_change", kinds) * slope
    return Transform(np.zeros(kinds.shape, bool), knee, least_change, ceiling)


def _seasonality(series: SavedSeries, transform: Transform) -> Seasonality:
    centre = to_logs(series.centre[None], series, transform)[0]
    daily = to_logs(series.centre + series.daily, series, transform) - centre
    hours = (np.arange(len(series.weekly)) + 0.5) * WEEK / max(len(series.weekly), 1)
    week = to_logs(series.centre + _at(series.daily, hours) + series.weekly, series, transform)
    weekly = (week - centre - _at(daily, hours)) * series.weekly.any(axis=0)
    return without_flat_profiles(Seasonality(centre, daily, weekly, *[daily[:0]] * 3))

"""``partial_fit``: new data must not cost what it is too short to show."""

from dataclasses import fields, replace

import numpy as np

from skstgcl._arrays import Array, beside, to_host
from skstgcl._baseline import seasonality, statistics
from skstgcl._baseline.baseline import Baseline
from skstgcl._scoring.model import Model
from skstgcl._settings import Settings
from skstgcl._validation.schema import padded

_LEAST_ROWS = 200


def least_rows(previous: Model) -> int:
    return min(_LEAST_ROWS, previous.n_rows)


def require_same_network(previous: Model, settings: Settings) -> None:
    if settings.architecture != previous.predictor.architecture:
        raise ValueError("encoder has changed since the fit, so call fit, not partial_fit.")
    for name in ("hidden_channels", "n_heads", "window_length"):
        if getattr(settings, name) != previous.predictor.sizes[name]:
            raise ValueError(f"{name} has changed since the fit, so call fit, not partial_fit.")


def share_of_new_rows(previous: Model, n_rows: int, rows_per_day: int) -> float:
    """1 if they can stand alone: they cover two of the longest cycle, or as much as it saw."""
    learned_weeks = seasonality.can_learn(
        previous.n_rows, previous.clock.step or 0, seasonality.WEEK
    )
    n_days = 14 if learned_weeks else 2
    return min(1.0, n_rows / min(previous.n_rows, n_days * rows_per_day))


def kept_series(previous: Model, new: Baseline, kinds: np.ndarray, share: float) -> np.ndarray:
    """Known series for which the new rows are too few, or have no data. A new kind starts anew."""
    was_seen = ~np.isnan(padded(previous.baseline.transform.knee, kinds.shape, np.nan))
    same_kind = padded(previous.system.kind_grid, kinds.shape, -1) == kinds
    return was_seen & same_kind & ((share < 1) | np.isnan(new.transform.knee))


def merged[Stage](old: Stage, new: Stage, is_kept: np.ndarray) -> Stage:
    """Take each array from ``old`` where it is kept. Profiles with no bins count as flat."""
    arrays = {}
    for field in fields(new):  # type: ignore[arg-type]
        ours, theirs = getattr(old, field.name), getattr(new, field.name)
        if isinstance(theirs, np.ndarray):
            shape = tuple(np.maximum(ours.shape, theirs.shape))
            arrays[field.name] = np.where(is_kept, padded(ours, shape, 0), padded(theirs, shape, 0))
    return replace(new, **arrays)  # type: ignore[type-var]


def blended[Stage](old: Stage, new: Stage, share: float) -> Stage:
    """Move each field ``share`` of the way from the old to the new."""
    pairs = zip(vars(old).values(), vars(new).values(), strict=True)
    return type(new)(*(before + share * (now - before) for before, now in pairs))


def merged_baseline(old: Baseline, new: Baseline, is_kept: np.ndarray) -> Baseline:
    has_data = ~np.isnan(new.transform.knee)
    level = merged(old.level, new.level, is_kept)
    starts = {n: getattr(level, n) * ~has_data for n in ("start", "start_anchor")}
    return Baseline(
        merged(old.transform, new.transform, is_kept),
        merged(old.seasonality, new.seasonality, is_kept),
        replace(level, **starts),
    )


def recentred(baseline: Baseline, lasting: Array, is_kept: np.ndarray) -> Baseline:
    """Move the kept series' centres to the new rows, and ``lasting`` with them."""
    shift = is_kept * to_host(statistics.median(statistics.evenly_spaced(lasting)))
    lasting -= beside(lasting, shift)
    centre = baseline.seasonality.centre + shift
    return replace(baseline, seasonality=replace(baseline.seasonality, centre=centre))

"""A stream of format 1: its place, what it took as normal, and its open incident."""

from dataclasses import replace
from typing import Any

import numpy as np

from skstgcl import _saving
from skstgcl._incidents.episode import Episode
from skstgcl._incidents.ranking import rank
from skstgcl._incidents.tracker import Tracker
from skstgcl._migration.episodes import as_paged
from skstgcl._migration.format_1.baseline import to_logs
from skstgcl._migration.format_1.model import convert_model
from skstgcl._migration.format_1.series import SavedSeries
from skstgcl._migration.format_1.threshold import DEFAULT_RATE, convert_offset
from skstgcl._scoring.evidence import surprise
from skstgcl._scoring.model import Model
from skstgcl._scoring.run import Run

_DEVIATING = 3.0  # usual sizes, as in format 1
_ROWS_TO_SETTLE = 5


def convert_stream(state: dict[str, Any]) -> dict[str, Any]:
    """The entries that change."""
    saved, old_tracker = state["model"], state["tracker"]
    model, series = convert_model(saved, DEFAULT_RATE), SavedSeries.read(saved)
    level = _level(state["run"], series, model)
    n_rows, last_seen, *_ = state["position"]
    ages = np.stack([n_rows - 1 - last_seen, np.zeros_like(last_seen)])
    run = Run(
        state["run"]["last_instant"], {"baseline": {"level": level}, "silence": {"age": ages}}
    )

    def episode(old: dict[str, Any]) -> Episode:
        return _episode(old, series, model, level["level"])

    offset = convert_offset(old_tracker["offset"], saved, model, DEFAULT_RATE)
    tracker = Tracker.start(model, offset, old_tracker["min_duration"], old_tracker["cooldown"])
    if old_tracker["episode"] is not None:
        latest = replace(episode(old_tracker["episode"]), quiet_steps=old_tracker["quiet_steps"])
        tracker.episodes = [as_paged(latest) if tracker.is_open(latest) else latest]
    return {
        "model": _saving.to_plain(model),
        "tracker": _saving.to_plain(tracker),
        "run": run.export(),
        "events": [(name, _saving.to_plain(as_paged(episode(e)))) for name, e in state["events"]],
    }


def _level(run: dict[str, Any], series: SavedSeries, model: Model) -> dict[str, np.ndarray]:
    drift, plateaus, baseline = run["drift"], run["plateaus"], model.baseline
    values = series.centre + series.unit * drift["level"]
    has_settled = (plateaus["age"] >= _ROWS_TO_SETTLE) & (np.abs(plateaus["value"]) > 0)
    values.flat[plateaus["cells"][has_settled]] = plateaus["value"][has_settled]
    shift = to_logs(values[None], series, baseline.transform)[0] - baseline.seasonality.centre
    return baseline.level.accept({}, shift)


def _episode(old: dict[str, Any], series: SavedSeries, model: Model, level: np.ndarray) -> Episode:
    """Format 1 keeps each series' worst row and its mean square, which stand for all the rows."""
    tally, n_rows, transform = old["tally"], old["n_flagged"], model.baseline.transform
    size = np.sqrt(tally["square_total"] / tally["count"].clip(1))
    observed, expected = tally["observed"], series.centre + series.unit * tally["expected"]
    deviation = np.subtract(*transform.forward(np.stack([observed, expected])))
    is_off = size > min(_DEVIATING, 0.99 * size.max())
    at_worst = np.stack([observed, expected, deviation])

    def fill(channels: np.ndarray, values: np.ndarray) -> np.ndarray:
        channels = channels.copy()
        channels[..., : len(size), :] = values
        return channels

    episode = Episode.begin(old["first_stamp"], np.zeros(model.channel_shape), level)
    empty = episode.totals
    totals = replace(
        empty,
        surprise=fill(empty.surprise, n_rows * surprise(size)),
        off_since=fill(empty.off_since, tally["deviating_since"]),
        onset=fill(empty.onset, tally["onset"]),
        worst=fill(empty.worst, np.where(tally["count"], surprise(tally["peak"]), -1)),
        count=fill(empty.count, tally["count"]),
        sums=fill(empty.sums, np.nan_to_num(at_worst) * tally["count"]),
        at_worst=fill(empty.at_worst, at_worst),
        n_rows=n_rows,
        n_silent=n_rows - tally["count"].max(axis=0),
    )
    return replace(
        episode,
        last_stamp=old["last_stamp"],
        n_flagged=n_rows,
        leader=int(rank(model, totals).sum(axis=0).argmax()),
        totals=totals,
        calm_rows=fill(episode.calm_rows, np.where(is_off, 0, np.inf)),
        latest=level + deviation,
    )

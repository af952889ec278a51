"""Learn what is usual for a trained network on its training rows, and set the threshold."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple

import numpy as np

from skstgcl._panel import statistics
from skstgcl._panel.clock import LONG_GAP_STEPS, pieces
from skstgcl._panel.schema import padded
from skstgcl._scoring.encoder import Encoded, Encoder, Memory
from skstgcl._scoring.evidence import Evidence, Gauge
from skstgcl._scoring.model import Model
from skstgcl._scoring.signs import Signs, Views
from skstgcl._scoring.threshold import Threshold
from skstgcl._scoring.views import View
from skstgcl._settings import Settings
from skstgcl._training.history import History
from skstgcl._training.incidents import in_local_incident

_MOST_ROWS = 30_000
_SAMPLE_ROWS = 6000
_MOST_DOUBT = 2.0


def calibrate(
    encoder: Encoder, history: History, settings: Settings, previous: Model | None
) -> tuple[Views, Gauge, Gauge, Threshold]:
    """Return the views, the system's and the nodes' gauges, and the threshold."""
    deviation, steps = history.deviation[-_MOST_ROWS:], history.steps[-_MOST_ROWS:]
    is_held_out = (np.arange(len(history.steps)) >= history.n_fitted)[-_MOST_ROWS:]
    share, earlier = _share_of_new_rows(deviation, history.rows_per_day, previous)
    device = settings.device
    spans = list(pieces(steps, encoder.rows_at_once(device)))
    follows_gap = [steps[rows.start] > LONG_GAP_STEPS for rows in spans]

    def encoded() -> Iterator[Encoded]:
        """Running the network twice costs less than keeping its output for every row."""
        memory: Memory = {}
        for rows, is_fresh in zip(spans, follows_gap, strict=True):
            piece, memory = encoder.encode(deviation[rows], {} if is_fresh else memory, device)
            yield piece

    def view(name: str, rows: np.ndarray, trust: np.ndarray | float = 1.0) -> View:
        if earlier:
            return getattr(earlier.views, name).updated(rows, share, trust)
        return View.learn(rows, name != "change", trust)

    is_sampled = np.zeros(len(deviation), bool)
    is_sampled[statistics.evenly_spaced(np.arange(len(deviation)), _SAMPLE_ROWS)] = True
    wander = statistics.wander(deviation)
    first_look = view("level", deviation[is_sampled], trust=1 - wander)
    is_ordinary = is_sampled & ~in_local_incident(deviation, first_look, spans)
    level = view("level", deviation[is_ordinary], trust=1 - wander)
    errors, changes = _errors_and_changes(encoded(), spans, is_sampled, wander.shape)
    views = Views(level, view("error", errors), view("change", changes))
    del errors, changes

    joined = np.empty((len(Signs._fields), len(deviation), deviation.shape[2]), np.float32)
    for rows, piece in zip(spans, encoded(), strict=True):
        joined[:, rows] = views.signs(piece)
    sampled = Signs(*joined[:, is_ordinary])
    system, nodes = (Gauge.learn(sampled, by_node) for by_node in (False, True))
    if earlier:
        system = _blend_gauges(earlier.system_gauge, system, share)
        nodes = _blend_gauges(earlier.node_gauge, nodes, share)

    evidence = Evidence(system)
    weighed = [
        evidence.weigh(Signs(*joined[:, rows]), is_fresh)[:, 0]
        for rows, is_fresh in zip(spans, follows_gap, strict=True)
    ]
    has_data = ~np.isnan(joined[0]).all(axis=1)
    n_rows = max(has_data.sum(), earlier.n_rows if earlier else 0)
    threshold = Threshold.learn(
        np.concatenate(weighed)[has_data],
        is_held_out[has_data],
        settings.false_alarm_rate,
        _doubt(wander, n_rows, history.rows_per_day),
    )
    if earlier:
        pairs = zip(astuple(earlier.threshold), astuple(threshold), strict=True)
        threshold = Threshold(*(old + share * (new - old) for old, new in pairs))
    return views, system, nodes, threshold


def _errors_and_changes(
    encoded: Iterable[Encoded], spans: list[slice], is_sampled: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """(2, sampled row, metric, node), NaN where unknown."""
    sample = np.empty((2, is_sampled.sum(), *shape), np.float32)
    place = np.cumsum(is_sampled) - 1
    for rows, piece in zip(spans, encoded, strict=True):
        # Dividing by a mask of 0 and 1 turns what is unknown, and so 0, into NaN.
        known = (piece.deviations[1:] / piece.seen[1:]).cpu().numpy()[..., is_sampled[rows]]
        sample[:, place[rows][is_sampled[rows]]] = np.moveaxis(known, 3, 1)
    return sample


def _share_of_new_rows(
    deviation: np.ndarray, rows_per_day: int, previous: Model | None
) -> tuple[float, Model | None]:
    """How much the rows count, and the model whose calibration they only move, if any.

    They replace it if they have all its series, and cover two days or as much as it saw.
    """
    if previous is None:
        return 1.0, None
    share = min(1.0, len(deviation) / min(previous.n_rows, 2 * rows_per_day))
    was_seen = ~np.isnan(padded(previous.baseline.centre, deviation.shape[1:], np.nan))
    lacks_series = (was_seen & np.isnan(np.fmax.reduce(deviation))).any()
    return share, previous if share < 1 or lacks_series else None


def _doubt(wander: np.ndarray, n_rows: int, rows_per_day: int) -> float:
    """One over the history's days if any series wanders. 1,440 rows count as a day too."""
    wanders = np.clip((wander.max() - 0.5) / 0.3, 0, 1)
    return float(wanders * min(min(rows_per_day, 1440) / n_rows, _MOST_DOUBT))


def _blend_gauges(old: Gauge, new: Gauge, share: float) -> Gauge:
    def blend(before: np.ndarray, now: np.ndarray) -> np.ndarray:
        before = padded(before, now.shape, np.nan)
        return np.where(np.isnan(before), now, before + share * (now - before))

    return Gauge(new.by_node, blend(old.usual, new.usual), blend(old.high, new.high))

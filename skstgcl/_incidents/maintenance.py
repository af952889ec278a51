"""Keeping the evidence of planned work from the incidents, while the scores stay as they are."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from skstgcl import _constants as constants
from skstgcl._incidents.windows import Window
from skstgcl._scoring import evidence
from skstgcl._scoring.chain import SILENT
from skstgcl._scoring.chunk import Chunk
from skstgcl._scoring.model import Model
from skstgcl._validation.kinds import BACKLOG, RESOURCE, TRAFFIC, UNKNOWN, column

_FADING_ROWS = 2 * constants.UNREST_ROWS
_EVIDENCE = "surprises", "harm", "services", "persistence", "scores"


@dataclass(frozen=True)
class Excused:
    """What is remembered of the evidence that was held back, until it has faded."""

    rows_left: np.ndarray  # by node
    harm: np.ndarray  # (channel, node): the most since the channel was last in order

    @classmethod
    def nothing(cls, model: Model) -> Self:
        return cls(np.zeros(model.channel_shape[1]), np.zeros(model.channel_shape))


def planned_in(windows: list[Window], stamps: np.ndarray, model: Model) -> np.ndarray:
    """(time, node): whether it is in a window."""
    is_planned = np.zeros((len(stamps), len(model.schema.nodes)), bool)
    for window in windows:
        if (rows := (stamps >= window.first) & (stamps <= window.last)).any():
            is_planned[rows] |= window.covers(model.schema.nodes)
    return is_planned


def affected_by(model: Model, is_down: np.ndarray) -> np.ndarray:
    """(channel, node): where these services' trouble shows in their callers and callees."""
    kinds, graph = model.system.channel_kinds, model.system.call_graph
    is_load = np.isin(kinds, [TRAFFIC, RESOURCE])
    is_symptom = column("is_outage", kinds) | np.isin(kinds, [BACKLOG, UNKNOWN])
    cells = graph.above(is_down) & (is_symptom | is_load) | graph.below(is_down) & is_load
    return np.pad(cells, [(0, -SILENT), (0, 0)])


def with_own_evidence(chunk: Chunk) -> Chunk:
    """A twin that ``excuse`` may write to."""
    twin = copy.copy(chunk)
    vars(twin).update({name: getattr(chunk, name).copy() for name in _EVIDENCE})
    return twin


def excuse(
    chunk: Chunk, row: int, is_planned: np.ndarray, is_paging: np.ndarray, before: Excused | None
) -> Excused | None:
    """Take out of the row the services in a window, and what their trouble does to others.

    ``is_paging`` marks the channels of other services' pages, which go on.
    """
    before = before or Excused.nothing(chunk.model)
    surprise, harm, services = chunk.surprises[row], chunk.harm[row], chunk.services[row]
    is_off = surprise > 1
    is_down = is_planned & (is_off.any(axis=0) | (chunk.stale_for[row, 0] > 0))
    cells = is_planned | (affected_by(chunk.model, is_down) & ~is_paging)
    # A drop in traffic is harm only while it is new, yet must page if it outlasts the window.
    owed = np.maximum(before.harm, harm * cells) * is_off
    harm[:] = np.maximum(harm, owed) * ~cells
    surprise[:] = np.maximum(surprise, evidence.surprise_at(harm)) * ~cells

    # The evidence of a service, and the unrest of all, remember the rows before.
    is_fading = cells.any(axis=0) | (before.rows_left > 0)
    present = surprise.sum(axis=0)
    least = evidence.surprise_at(harm.max(axis=0))
    np.copyto(services, np.clip(services, least, present), where=is_fading)
    np.minimum(chunk.persistence[row], present, out=chunk.persistence[row], where=is_fading)
    chunk.scores[row] = -np.log1p(services.max())
    rows_left = np.where(cells.any(axis=0), _FADING_ROWS, (before.rows_left - 1).clip(0))
    return Excused(rows_left, owed * (rows_left > 0)) if rows_left.any() else None

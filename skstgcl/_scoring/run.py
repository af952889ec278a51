"""The one path from rows to scores. Batch scoring is a stream that is used once."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skstgcl._panel.clock import LONG_GAP_STEPS, pieces
from skstgcl._panel.schema import Match
from skstgcl._panel.table import Table
from skstgcl._scoring.drift import Drift
from skstgcl._scoring.encoder import Memory, plain_memory
from skstgcl._scoring.evidence import Evidence
from skstgcl._scoring.model import Model
from skstgcl._scoring.plateaus import Plateaus
from skstgcl._scoring.signs import Signs
from skstgcl._scoring.threshold import Habituation


@dataclass(frozen=True)
class Piece:
    """Consecutive rows with no long gap among them. Arrays are (time, metric, node) or (time,)."""

    rows: slice
    steps_before: float  # from the row before this piece to its first
    observed: np.ndarray
    expected: np.ndarray  # in spreads from the centre
    deviation: np.ndarray
    signs: Signs
    adjacency: Any  # a (neighbour, node, 1, time) tensor on the device
    scores: np.ndarray  # higher is more normal

    @property
    def follows_gap(self) -> bool:
        return self.steps_before > LONG_GAP_STEPS


class Run:
    """All that scoring must remember between rows. Its size does not grow with their number."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.last_instant: int | None = None
        self.memory: Memory = {}
        self.evidence = Evidence(model.system_gauge)
        self._forget_drift()

    def snapshot(self) -> Self:
        """A copy that can advance without changing this run."""
        twin = copy.copy(self)
        twin.drift, twin.evidence = copy.copy(self.drift), copy.copy(self.evidence)
        twin.habituation, twin.plateaus = copy.copy(self.habituation), copy.copy(self.plateaus)
        return twin

    def export(self) -> dict[str, Any]:
        """The state as plain data."""
        return {
            "last_instant": self.last_instant,
            "memory": plain_memory(self.memory),
            "carried": self.evidence.carried,
            "drift": vars(self.drift),
            "plateaus": vars(self.plateaus),
            "habituation": {k: v for k, v in vars(self.habituation).items() if k != "threshold"},
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.last_instant, self.memory = state["last_instant"], copy.deepcopy(state["memory"])
        self.evidence.carried = state["carried"]
        for name in ("drift", "plateaus", "habituation"):
            vars(getattr(self, name)).update(state[name])

    def advance(
        self, table: Table, match: Match, device: str, disturbance: np.ndarray | None = None
    ) -> Iterator[Piece]:
        """Score the table's rows. ``disturbance``, in spreads, is added to them first."""
        model, baseline = self.model, self.model.baseline
        steps = model.clock.steps_since_previous(table, self.last_instant)
        seconds = baseline.seconds(table, model.clock)
        for rows in pieces(steps, model.encoder.rows_at_once(device)):
            steps_before = steps[rows.start]
            follows_gap = steps_before > LONG_GAP_STEPS
            if follows_gap and steps_before > model.horizon:
                self._forget_drift()

            observed = match.gather(table.values[rows])
            standard = baseline.standardise(observed)
            self.plateaus.settle(observed, standard)
            if disturbance is not None:
                standard += disturbance[rows]
            rhythm = baseline.rhythm_at(seconds[rows])
            remaining = standard - rhythm.level
            deviation = self.drift.remove(remaining, rhythm)

            memory = {} if follows_gap else self.memory
            encoded, self.memory = model.encoder.encode(deviation, memory, device)
            signs = model.views.signs(encoded)
            scores = -self.habituation.apply(self.evidence.weigh(signs, follows_gap)[:, 0])
            expected = np.subtract(standard, remaining, out=standard)
            yield Piece(
                rows, steps_before, observed, expected, deviation, signs, encoded.adjacency, scores
            )
        if table.instants is not None:
            self.last_instant = int(table.instants[-1])

    def _forget_drift(self) -> None:
        self.drift = Drift(self.model.schema.shape, self.model.horizon)
        self.plateaus = Plateaus(self.model.baseline)
        self.habituation = Habituation(self.model.threshold, self.model.horizon)

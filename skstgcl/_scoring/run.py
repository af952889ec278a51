"""The one path from a table to scores. Batch scoring is a stream that is used once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from skstgcl._scoring import chain
from skstgcl._scoring.chain import ChainState, Chunk, Rows
from skstgcl._scoring.model import Model
from skstgcl._validation.clock import BLOCK, LONG_GAP_STEPS, chunks
from skstgcl._validation.schema import Match
from skstgcl._validation.table import Table


@dataclass
class Run:
    """All that scoring must remember between rows. Its size does not grow with their number.

    The state moves by whole blocks. The rows of an unfinished block are scored at once, and go
    through the stages again with the rows that finish it. A shallow copy is a snapshot.
    """

    last_instant: int | None = None
    state: ChainState = field(default_factory=dict)
    unfinished: list[np.ndarray] = field(default_factory=list)  # the fields of ``Rows``

    def advance(
        self,
        model: Model,
        table: Table,
        match: Match,
        device: str,
        disturbance: np.ndarray | None = None,
    ) -> Iterator[Chunk]:
        """Score the table's rows. ``disturbance``, on the log scale, is added to them first."""
        steps = model.clock.steps_since_previous(table, self.last_instant)
        needs_clock = model.baseline.seasonality.needs_clock
        seconds = model.clock.wall_seconds(table) if needs_clock else np.zeros(len(steps))
        new_errors = model.system.new_errors(match)
        names = dict(new_errors.values())
        for span in chunks(steps, model.predictor.rows_at_once(device)):
            if steps[span.start] > LONG_GAP_STEPS:
                self.state = chain.after_gap(self.state, steps[span.start], model.horizon)
                self.unfinished = []
            raw = match.gather(table.values[span])
            errors = np.zeros((len(raw), raw.shape[2]))
            for label, (node, _) in new_errors.items():
                column = table.values[span][:, pd.Index(table.columns).get_loc(label)]
                errors[:, node] += np.nan_to_num(column, posinf=0, neginf=0)
            rows = Rows(raw, errors, seconds[span], steps[span])
            n_old = len(self.unfinished[0]) if self.unfinished else 0
            if n_old:
                rows = Rows(*map(np.concatenate, zip(self.unfinished, rows, strict=True)))

            n_rows, first = len(rows.steps), span.start - n_old
            n_whole = n_rows // BLOCK * BLOCK
            for start, stop in ((0, n_whole), (n_whole, n_rows)):
                if stop > start:
                    added = (
                        None if disturbance is None else disturbance[first + start : first + stop]
                    )
                    part = _cut(rows, slice(start, stop))
                    fields, state = chain.apply(model, part, self.state, device, added)
                    self.state = state if stop == n_whole else self.state
                    n_seen = max(n_old - start, 0)
                    new = slice(first + start + n_seen, first + stop)
                    yield Chunk(model, new, names, *(_cut(f, slice(n_seen, None)) for f in fields))
            self.unfinished = [array[n_whole:].copy() for array in rows]
        if table.instants is not None:
            self.last_instant = int(table.instants[-1])

    def export(self) -> dict[str, Any]:
        """The fields as plain data."""
        memory = self.state.get("network", {})
        arrays = {k: v if isinstance(v, np.ndarray) else v.cpu().numpy() for k, v in memory.items()}
        return vars(self) | {"state": self.state | {"network": arrays}}


def _cut(values: Any, rows: slice) -> Any:
    """Of an array, or of each array in a named tuple. The adjacency, a tensor, stays whole."""
    if isinstance(values, tuple):
        return type(values)(*(_cut(part, rows) for part in values))
    return values[rows] if isinstance(values, np.ndarray) else values

"""The schedule of simulated faults."""

from dataclasses import dataclass

import numpy as np

KINDS = ("overload", "interruption", "latency", "decoupling")
_SHORTEST, _LONGEST = 8, 30


@dataclass(frozen=True)
class Fault:
    """Trouble in one service, in rows ``start`` up to but not including ``stop``."""

    kind: str
    service: int
    start: int
    stop: int
    strength: float  # 0 is the mildest, 1 the worst


def schedule_faults(
    rows: range, ratio: float, eligible: np.ndarray, rng: np.random.Generator
) -> list[Fault]:
    """Spread faults over ``rows`` without overlap, so that they cover ``ratio`` of them."""
    lengths = []
    remaining = round(ratio * len(rows))
    while remaining:
        length = int(rng.integers(_SHORTEST, _LONGEST + 1))
        lengths.append(remaining if remaining - length < _SHORTEST else length)
        remaining -= lengths[-1]
    if not lengths:
        return []
    pauses = rng.dirichlet(np.full(len(lengths) + 1, 4.0)) * (len(rows) - sum(lengths))
    kinds = np.resize(rng.permutation(KINDS), len(lengths))
    faults, position = [], rows.start
    for kind, length, pause in zip(kinds, lengths, pauses, strict=False):
        # A full ranking keeps the other faults the same when the eligible services change.
        service = int(np.argmax(rng.random(len(eligible)) * eligible))
        start = position + int(pause)
        position = start + length
        faults.append(Fault(str(kind), service, start, position, rng.random()))
    return faults

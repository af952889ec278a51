"""Which simulated service calls which, and when."""

from dataclasses import dataclass

import numpy as np

_ROWS_PER_DAY = 1440
_ROLLOUT_ROWS = 180


@dataclass(frozen=True)
class Call:
    """One edge. It carries traffic in rows ``first`` to ``last``; callers precede callees."""

    caller: int
    callee: int
    fan_out: float  # requests made per request received
    delay: int  # rows until trouble in the callee shows in the caller
    first: int
    last: int

    def activity(self, n_rows: int) -> np.ndarray:
        """Share of the full traffic in each row: a new call ramps up, a retired one drains."""
        rows = np.arange(n_rows)
        rising = (rows - self.first + 1) / _ROLLOUT_ROWS if self.first > 0 else np.ones(n_rows)
        falling = (self.last - rows + 1) / _ROLLOUT_ROWS if self.last < n_rows - 1 else 1.0
        return np.clip(np.minimum(rising, falling), 0.0, 1.0)


def assign_tiers(n_services: int) -> list[str]:
    """Network services take outside traffic and call compute, which calls storage."""
    n_network, n_storage = max(1, n_services // 6), max(1, n_services // 4)
    n_compute = n_services - n_network - n_storage
    return ["network"] * n_network + ["compute"] * n_compute + ["storage"] * n_storage


def draw_calls(tiers: list[str], n_rows: int, rng: np.random.Generator) -> list[Call]:
    """Give each service one lasting caller, and some a minor one that comes or goes."""
    first_compute, first_storage = tiers.index("compute"), tiers.index("storage")
    change_chance = min(0.8, 0.1 * n_rows / _ROWS_PER_DAY)
    calls = []
    for callee in range(first_compute, len(tiers)):
        possible = np.arange(first_compute, first_storage) if callee >= first_storage else callee
        callers = rng.permutation(possible)[: rng.integers(1, 4)]
        for rank, caller in enumerate(callers):
            first, last = 0, n_rows - 1
            if rank and rng.random() < change_chance:
                change = int(rng.integers(1, n_rows))
                first, last = (change, last) if rng.random() < 0.5 else (first, change - 1)
            fan_out = rng.uniform(0.05, 0.2) if rank else rng.uniform(0.6, 1.1)
            calls.append(Call(int(caller), callee, fan_out, int(rng.integers(1, 3)), first, last))
    return calls

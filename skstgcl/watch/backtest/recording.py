"""A source that fetches each past row once, though every refit reads it again."""

import numpy as np
import pandas as pd

from skstgcl.watch.config import Config
from skstgcl.watch.source import Source

_BLOCK_ROWS = 720


class Recording(Source):
    """It asks for nothing after ``end``."""

    def __init__(self, config: Config, end: pd.Timestamp) -> None:
        super().__init__(config)
        self._end, self._length = end, _BLOCK_ROWS * config.step
        self._blocks: dict[tuple[str, str, pd.Timestamp], list | None] = {}

    def fetch(self, name: str, query: str, times: pd.Index, step: pd.Timedelta) -> list:
        if name not in self.config.queries or step != self.config.step:
            return super().fetch(name, query, times, step)
        first, last, series = times[0], times[-1], []
        for start in pd.date_range(first.floor(self._length), last, freq=self._length):
            if (block := self._block(name, query, start)) is None:
                own = times[(times >= start) & (times < start + self._length)]
                series += super().fetch(name, query, own, step)
                continue
            for labels, samples in block:
                rows = np.searchsorted(samples[:, 0], [_ms(first), _ms(last) + 1])
                series += [(labels, samples[slice(*rows)])] if rows[0] < rows[1] else []
        return series

    def forget_before(self, time: pd.Timestamp) -> None:
        self._blocks = {k: block for k, block in self._blocks.items() if k[2] + self._length > time}

    def _block(self, name: str, query: str, start: pd.Timestamp) -> list | None:
        """None for one that fails, so that the caller finds the rows at fault."""
        if (key := (name, query, start)) not in self._blocks:
            step = self.config.step
            times = pd.date_range(start, min(start + self._length - step, self._end), freq=step)
            try:
                self._blocks[key] = super().fetch(name, query, times, step)
            except OSError, ValueError:
                self._blocks[key] = None
        return self._blocks[key]


def _ms(time: pd.Timestamp) -> int:
    return time.value // 1_000_000

"""The time as the server has it, since that is the time of its samples."""

import time

import pandas as pd

from skstgcl.watch.source import Source

_SECONDS_BETWEEN_SETTINGS = 30


def now(source: Source) -> pd.Timestamp:
    return source.server_time() or pd.Timestamp.now("UTC")


class Clock:
    """Between two looks at the server it runs evenly, whatever this machine's clock does."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._period = min(source.config.step.total_seconds(), _SECONDS_BETWEEN_SETTINGS)
        self._lead: float | None = None  # over the monotonic clock
        self._set_at = -float("inf")

    def set(self) -> None:
        """Ask the server, if that is due."""
        if time.monotonic() >= self._set_at + self._period:
            answer, self._set_at = self._source.server_time(), time.monotonic()
            if answer is not None:
                self._lead = answer.timestamp() - self._set_at

    def seconds(self) -> float:
        return time.time() if self._lead is None else time.monotonic() + self._lead

    def now(self) -> pd.Timestamp:
        return pd.Timestamp(round(1000 * self.seconds()), unit="ms", tz="UTC")

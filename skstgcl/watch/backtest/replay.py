"""Turning a watcher's clock through a past span."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from skstgcl.feedback import Feedback
from skstgcl.watch.backtest.hindsight import hand_over
from skstgcl.watch.backtest.recording import Recording
from skstgcl.watch.config import Config
from skstgcl.watch.ledger import Event
from skstgcl.watch.service import logging_warnings
from skstgcl.watch.training import TooLittleHistory
from skstgcl.watch.watcher import ROWS_TO_GROW, Watcher, log

_STRIDE = ROWS_TO_GROW * 4 // 5  # rows, in which a new series cannot make a refit due
_STRIDE_BEFORE_A_FIT = 10
_MOST_FAILED_POLLS = 3  # in a row, before the server is asked whether it is there at all


@dataclass
class Replay:
    start: pd.Timestamp  # of the first fit
    end: pd.Timestamp
    events: list[Event] = field(default_factory=list)
    fits: list[pd.Timestamp] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # the warnings and errors of its log
    services: set[str] = field(default_factory=set)


class _AtOnce:
    """A refit that takes no simulated time."""

    def __init__(self, seconds: float, function: Callable[..., Any], *arguments: Any) -> None:
        self._function, self._arguments = function, arguments

    def is_done(self) -> bool:
        return True

    def result(self) -> Any:
        try:
            return self._function(*self._arguments)
        except Exception as error:  # as in a refit's own process
            raise ChildProcessError(str(error) or type(error).__name__) from error

    def cancel(self) -> None:
        pass


def replay(
    config: Config,
    start: pd.Timestamp,
    end: pd.Timestamp,
    on_progress: Callable[[pd.Timestamp, Replay], None] = lambda *_: None,
    feedback: Feedback | None = None,
) -> Replay:
    """As a watcher that was first started at the row ``start``. Its state folder is not touched."""
    outcome, source, n_failed = Replay(start, end), Recording(config, end), 0
    with tempfile.TemporaryDirectory() as folder, _noting(outcome.remarks), logging_warnings():
        config = replace(config, state=Path(folder))
        watcher = Watcher(config, _AtOnce, source=source, on_event=outcome.events.append)
        row: pd.Timestamp | None = start
        while row is not None:
            watcher.tick(row + config.delay)
            state, trouble = watcher.state, watcher.trouble
            if state and (fit := state.fitted_at - config.delay) not in outcome.fits[-1:]:
                outcome.fits.append(fit)
                outcome.services.update(state.detector.nodes_)
            if trouble and not state and not isinstance(trouble, TooLittleHistory):
                raise trouble
            n_failed = n_failed + 1 if trouble and state else 0
            if trouble and n_failed >= _MOST_FAILED_POLLS and source.server_time() is None:
                raise trouble
            source.forget_before(row - 1.5 * config.history)
            on_progress(row, outcome)
            next_verdict = hand_over(feedback, watcher, row) if feedback else None
            row = min(_next_row(watcher, row), next_verdict or end, end) if row < end else None
    if not outcome.fits:
        raise ValueError(f"No model could be fitted up to {end}. {watcher.trouble}")
    if outcome.fits[0] > start:
        outcome.remarks.append(f"The history is too short for a model before {outcome.fits[0]}.")
    return outcome


def _next_row(watcher: Watcher, row: pd.Timestamp) -> pd.Timestamp:
    """The watcher gives each event its own row. Only a refit needs a tick at the right time."""
    config, step = watcher.config, watcher.config.step
    if not watcher.state:
        return row + _STRIDE_BEFORE_A_FIT * step
    if watcher.is_refitting and not watcher.trouble:
        return row + step
    later = row + min(_STRIDE, config.history // step // 2) * step
    if config.refit and not watcher.trouble:
        return min(later, max((watcher.state.refit_at - config.delay).ceil(step), row + step))
    return later


@contextmanager
def _noting(remarks: list[str]) -> Iterator[None]:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if (remark := record.getMessage().removesuffix(" Trying again.")) not in remarks:
                remarks.append(remark)

    log.addHandler(handler := Handler(logging.WARNING))
    try:
        yield
    finally:
        log.removeHandler(handler)

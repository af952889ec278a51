"""What the watcher does as time passes. The caller owns the clock."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from skstgcl._validation.table import list_some
from skstgcl.streaming import Incident
from skstgcl.watch import training
from skstgcl.watch.background import Background
from skstgcl.watch.config import Config
from skstgcl.watch.exporter import Exporter
from skstgcl.watch.feed import pieces
from skstgcl.watch.ledger import Event
from skstgcl.watch.source import Source
from skstgcl.watch.state import Folder, State
from skstgcl.watch.training import Trained

log = logging.getLogger("skstgcl.watch")

_POLL_RETRY, _REFIT_RETRY = pd.Timedelta(seconds=15), pd.Timedelta(hours=1)
_PATIENCE = pd.Timedelta(minutes=10)  # for rows that Prometheus has no scrapes for yet
_ROWS_BETWEEN_SAVES = 10  # a restart scores them again, and they held no event


class Watcher:
    """Hold the folder's lock while it lives."""

    def __init__(self, config: Config, in_background: Callable[..., Any] = Background) -> None:
        self.config, self.exporter = config, Exporter(config)
        self._folder, self._in_background = Folder(config.state), in_background
        self._refit: Background | None = None
        self._successor: Trained | None = None
        self._poll_at = pd.Timestamp(0, tz="UTC")
        self._n_unsaved = 0
        self._trouble: str | None = None
        self.state = self._folder.load()
        self._source = Source(config, bool(self.state and self.state.has_scraped))
        if self.state:
            log.info("resuming after %s", self.state.read_until)
            if config.refit:  # which may have been shortened
                self.state.refit_at = min(self.state.refit_at, self.state.fitted_at + config.refit)
            self._record(self.state, [], must_save=bool(self.state.unlogged))

    def tick(self, now: pd.Timestamp) -> None:
        """Do whatever is due."""
        if self.state:
            self._accept(self.state)
        if self.state and self._refit and self._refit.is_done():
            self._collect_refit(self.state, self._refit, now)
        if now < self._poll_at:
            return
        config, newest = self.config, self._source.newest(now)
        is_fitted = self.state and self.state.fingerprint == config.fingerprint
        self._poll_at = now + min(config.step, _POLL_RETRY)
        try:
            state = self.state if is_fitted and self.state else self._fit(newest, now)
            self._score(state, newest)
            state = self._swap(state, now)
        except (OSError, ValueError) as error:
            if isinstance(error, ValueError) and not is_fitted:
                raise  # a query that has never worked will not begin to
            self.exporter.failures["query"] += 1
            self._report(str(error))
            return
        if state.read_until < newest:
            self._report("Prometheus has not been scraping, so the latest rows are not scored.")
            return
        self._report(None)
        self._poll_at = newest + config.step + config.delay
        if config.refit and now >= state.refit_at and not (self._refit or self._successor):
            self._start_refit(state, now)

    def close(self) -> None:
        if self._refit:
            self._refit.cancel()

    def _score(self, state: State, newest: pd.Timestamp) -> None:
        after = max(state.read_until, newest - self.config.history)
        for frame, end in pieces(self._source, state.detector, after, newest):
            events, was_complete = [], not state.stream.unscored
            state.read_until = max(state.read_until, min(end, newest - _PATIENCE))
            if len(frame):
                state.stream.update(frame)
                state.read_until = max(state.read_until, frame.index[-1].tz_convert("UTC"))
                events = state.ledger.note(state.stream.events)
                self._n_unsaved += len(frame)
            if unscored := state.stream.unscored:
                grown = end + 1.5 * training.LEAST_ROWS * self.config.step
                state.refit_at = min(state.refit_at, grown)
                if was_complete:
                    log.info("new series, which wait for a refit: %s", list_some(unscored))
            self._record(state, events, must_save=self._n_unsaved >= _ROWS_BETWEEN_SAVES)

    def _record(self, state: State, events: list[Event], must_save: bool) -> None:
        """Save before anyone is told, so that a restart takes nothing back."""
        ongoing = state.stream.incidents
        events = events + state.ledger.relabel(ongoing)
        state.unlogged += [event.as_json() for event in events]
        if events or must_save:
            state.has_scraped, self._n_unsaved = self._source.has_scraped, 0
            self._write(self._folder.save, state)
        for event in events:
            log.warning("%s", event)
        self.exporter.publish(state, state.ledger.paired(ongoing))

    def _write(self, write: Callable[[Any], None], content: Any) -> None:
        """A full disk must not stop the paging."""
        try:
            write(content)
        except OSError as error:
            self.exporter.failures["save"] += 1
            log.error("Cannot write %s: %s.", error.filename, error.strerror)

    def _report(self, trouble: str | None) -> None:
        if trouble and trouble != self._trouble:
            log.error("%s Trying again.", trouble)
        elif self._trouble and not trouble:
            log.info("scoring again")
        self._trouble = trouble

    def _accept(self, state: State) -> None:
        for number, request in self._folder.requests_to_accept().items():
            for entry, incident in state.ledger.paired(state.stream.incidents):
                if str(entry.id) == number:
                    state.stream.accept(incident)
                    self._record(state, state.ledger.note(state.stream.events), must_save=True)
            request.unlink(missing_ok=True)

    def _fit(self, newest: pd.Timestamp, now: pd.Timestamp) -> State:
        """At the first start, and at one with a changed configuration."""
        old, trained = self.state, None
        if not self._trouble:
            log.info("fitting%s", ", since the configuration has changed" * bool(old))
        if old and old.stream.last_time and newest - old.stream.last_time < self.config.history / 2:
            until = old.stream.last_time.tz_convert("UTC")
            end = training.history_end(self._source, until, old.stream)
            # The rows from before then may not do, and no waiting would add to them.
            with suppress(training.TooLittleHistory, ValueError):
                trained = training.train(self._source, end, until)
        trained = trained or training.train(self._source, newest - self.config.step, newest)
        print(trained.summary, flush=True)
        changes: list[Incident] = []
        if old:
            try:
                trained.stream.take_over(old.stream)
                return self._install(trained, now, trained.stream.events)
            except ValueError as error:
                if old.ledger.entries:
                    log.warning("The open incidents are closed as the new normal. %s", error)
            changes = [
                replace(i, status="closed", ending="new normal") for i in old.stream.incidents
            ]
        changes += [replace(incident, status="opened") for incident in trained.stream.incidents]
        return self._install(trained, now, changes)

    def _start_refit(self, state: State, now: pd.Timestamp) -> None:
        log.info("refitting")
        end = training.history_end(self._source, state.read_until, state.stream)
        arguments = end, state.read_until, state.detector, state.n_training_rows
        try:
            self._refit = self._in_background(training.retrain, self._source, *arguments)
        except OSError as error:
            self._keep_model(state, now, f"the refit failed. {error}")

    def _collect_refit(self, state: State, refit: Background, now: pd.Timestamp) -> None:
        self._refit = None
        try:
            outcome = refit.result()
        except OSError as error:
            self._keep_model(state, now, f"the refit failed. {error}")
        else:
            if isinstance(outcome, str):
                self._keep_model(state, now, f"the new one is worse: {outcome}.")
            else:
                self._successor = outcome

    def _swap(self, state: State, now: pd.Timestamp) -> State:
        """Once the refitted model's stream has come to the same row."""
        if not (successor := self._successor):
            return state
        successor.catch_up(self._source, state.read_until)
        if successor.stream.last_time != state.stream.last_time:
            return state
        self._successor = None
        try:
            successor.stream.take_over(state.stream)
        except ValueError as error:
            self._keep_model(state, now, f"the new one cannot take over. {error}")
            return state
        return self._install(successor, now, successor.stream.events)

    def _keep_model(self, state: State, now: pd.Timestamp, reason: str) -> None:
        self.exporter.failures["refit"] += 1
        state.refit_at = now + min(self.config.refit or _REFIT_RETRY, _REFIT_RETRY)
        log.error("The old model stays, because %s", reason)

    def _install(self, trained: Trained, now: pd.Timestamp, changes: list[Incident]) -> State:
        """``changes`` are the incidents that open or close with the change of model."""
        config, detector = self.config, trained.detector
        # A model with little history behind it is renewed when that has doubled.
        lifetime = min(config.refit or config.history, trained.n_rows * config.step)
        state = State(
            config.fingerprint,
            detector,
            trained.n_rows,
            trained.stream,
            fitted_at=now,
            refit_at=now + lifetime,
            read_until=trained.read_until,
            has_scraped=self._source.has_scraped,
        )
        if self.state:
            state.ledger, state.unlogged = self.state.ledger, self.state.unlogged
        self.state = state
        self._record(state, state.ledger.note(changes), must_save=True)
        self._write(self._folder.save_model, detector)
        log.info("a new model scores %d services", len(detector.nodes_))
        return state

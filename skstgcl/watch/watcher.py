"""What the watcher does as time passes. The caller owns the clock."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd

from skstgcl._frontend.decisions import Decisions
from skstgcl._validation.table import list_some
from skstgcl.watch import commands, feed, inbox, intake, mismatches, planned, stepping, training
from skstgcl.watch.background import Background
from skstgcl.watch.config import Config
from skstgcl.watch.exporter import Exporter
from skstgcl.watch.ledger import Event, Ledger
from skstgcl.watch.source import Source
from skstgcl.watch.state import Folder, State
from skstgcl.watch.training import Trained
from skstgcl.watch.verdicts import Follower, journal_line

log = logging.getLogger("skstgcl.watch")

_POLL_RETRY, _REFIT_RETRY = pd.Timedelta(seconds=15), pd.Timedelta(hours=1)
_PATIENCE = pd.Timedelta(minutes=10)  # for rows that Prometheus has no scrapes for yet
_JUMP_WAITED_OUT = pd.Timedelta(minutes=2)  # of a clock that goes back
_ROWS_BETWEEN_SAVES = 10  # a restart scores them again, and they held no event

ROWS_TO_GROW = int(1.5 * training.LEAST_ROWS)
"""From a new series' first row to the refit that takes it in."""


class Watcher:
    """Hold the folder's lock while it lives. ``trouble`` is why the last poll scored nothing."""

    def __init__(
        self,
        config: Config,
        in_background: Callable[..., Any] = Background,
        clock: Callable[[], float] = time.time,
        source: Source | None = None,
        on_event: Callable[[Event], None] = lambda event: log.warning("%s", event),
    ) -> None:
        self.config, self.exporter = config, Exporter(config, clock)
        self.trouble: Exception | None = None
        self._folder, self._in_background = Folder(config.state), in_background
        self._source, self._on_event = source or Source(config), on_event
        self._refit: Background | None = None
        self._successor: Trained | None = None
        self._poll_at = pd.Timestamp(0, tz="UTC")
        self._n_unsaved = 0
        self._is_down: dict[str, bool] = {}  # as last logged
        self._verdicts = Follower(config.state)
        self.state = self._folder.load()
        self._follow_verdicts()
        if self.state:
            log.info("resuming after %s", self.state.read_until)
            self._source.has_scraped = self.state.has_scraped
            if config.refit:  # which may have been shortened
                self.state.refit_at = min(self.state.refit_at, self.state.fitted_at + config.refit)
            self._record(self.state, [], must_save=bool(self.state.unlogged))

    @property
    def is_refitting(self) -> bool:
        return bool(self._refit or self._successor)

    def tick(self, now: pd.Timestamp) -> None:
        """Do whatever is due."""
        config = self.config
        # A poll is never planned further ahead than this, unless the clock has gone back.
        is_due = not now < self._poll_at <= now + 2 * config.step
        self._follow_verdicts()
        self._answer_requests(with_postponed=is_due)
        if self.state and self._refit and self._refit.is_done():
            self._collect_refit(self.state, self._refit, now)
        if not is_due:
            return
        newest = self._source.newest(now)
        is_fitted = self.state and self.state.fingerprint == config.fingerprint
        self._poll_at = now + min(config.step, _POLL_RETRY)
        try:
            state = self.state if is_fitted and self.state else self._fit(newest, now)
            state = self._rewind(state, newest, now)
            self._score(state, newest)
            state = self._swap(state, now)
        except (OSError, ValueError) as error:
            if isinstance(error, ValueError) and not is_fitted:
                raise  # queries of which none has ever worked will not begin to
            self.exporter.failures["query"] += 1
            if not isinstance(error, training.TooLittleHistory):
                down = error.names if isinstance(error, feed.QueriesFailed) else config.queries
                self.exporter.is_up = {name: name not in down for name in config.queries}
            self._report(error)
            return
        self._report_queries()
        if set(self._source.faults.values()) - {None, intake.FINDS_NOTHING}:
            self.exporter.failures["query"] += 1
        if state.read_until < newest:
            message = "Prometheus has not been scraping, so the latest rows are not scored."
            self._report(ConnectionError(message))
            return
        self._report(None)
        self._poll_at = newest + config.step + config.delay
        if config.refit and now >= state.refit_at and not self.is_refitting:
            self._start_refit(state, now)

    def close(self) -> None:
        if self._refit:
            self._refit.cancel()

    def _follow_verdicts(self) -> None:
        self._verdicts.refresh()
        if self.state:
            self.state.stream.feedback = self._verdicts.feedback

    def _score(self, state: State, newest: pd.Timestamp) -> None:
        source, after = self._source, max(state.read_until, newest - self.config.history)
        for rows, end in feed.polls(source, state.detector, after, newest):
            events = []
            for run in intake.runs(rows, source):
                frame = intake.prepared(run, source, state.memory, state.detector, state.stream)
                was_complete = not state.stream.unscored
                events += stepping.advance(state, frame)
                state.read_until = frame.index[-1].tz_convert("UTC")
                self._n_unsaved += len(frame)
                self._plan_for_new_series(state, frame, was_complete)
                self._report_queries(frame.index[0])
            state.read_until = max(state.read_until, min(end, newest - _PATIENCE))
            state.ledger.count_missed(events)
            self._record(state, events, must_save=self._n_unsaved >= _ROWS_BETWEEN_SAVES)

    def _plan_for_new_series(self, state: State, frame: pd.DataFrame, is_news: bool) -> None:
        if unscored := state.stream.unscored:
            if (first := frame[unscored].first_valid_index()) is not None:
                grown = first.tz_convert("UTC") + ROWS_TO_GROW * self.config.step
                state.refit_at = min(state.refit_at, grown)
            if is_news:
                log.info("new series, which wait for a refit: %s", list_some(unscored))

    def _rewind(self, state: State, newest: pd.Timestamp, now: pd.Timestamp) -> State:
        """After the clock has gone back, as it does when a jump ahead is put right."""
        limit = newest + max(_JUMP_WAITED_OUT, self.config.step)
        if state.read_until <= limit:
            return state
        log.warning("The clock has gone back, from %s to %s.", state.read_until, newest)
        self.close()
        self._refit = self._successor = None
        state.refit_at = min(state.refit_at, now + (self.config.refit or self.config.history))
        if (scored_until := state.stream.last_time) is not None and scored_until <= limit:
            state.read_until = scored_until.tz_convert("UTC")
            return state
        trained = training.restarted(
            self._source, state.detector, state.n_training_rows, newest, state.decisions
        )
        trained.stream.feedback = self._verdicts.feedback
        old, new = state.stream.incidents, trained.stream.incidents
        state.stream, state.memory, state.read_until = trained.stream, trained.memory, newest
        self._record(state, state.ledger.start_over(old, new, "recovered", newest), must_save=True)
        return state

    def _record(self, state: State, events: list[Event], must_save: bool) -> None:
        """Save before anyone is told, so that a restart takes nothing back."""
        state.unlogged += [journal_line(event) for event in events]
        if events or must_save:
            self._save(state)
        self._announce(state, events)

    def _save(self, state: State) -> bool:
        state.has_scraped, self._n_unsaved = self._source.has_scraped, 0
        if is_saved := self._write(self._folder.save, state):
            self._write(self._folder.write_journal, state)
        return is_saved

    def _announce(self, state: State, events: list[Event]) -> None:
        for event in events:
            self._on_event(event)
        self.exporter.publish(state, state.ledger.paired(state.stream.incidents))

    def _write(self, write: Callable[[Any], None], content: Any) -> bool:
        """A full disk must not stop the paging."""
        try:
            write(content)
        except OSError as error:
            self.exporter.failures["save"] += 1
            log.error("Cannot write %s: %s.", error.filename, error.strerror)
            return False
        return True

    def _report(self, trouble: Exception | None) -> None:
        if trouble and str(trouble) != str(self.trouble):
            log.error("%s Trying again.", trouble)
        elif self.trouble and not trouble:
            log.info("scoring again")
        self.trouble = trouble

    def _report_queries(self, since: pd.Timestamp | None = None) -> None:
        faults, when = self._source.faults, f" since {since}" if since else ""
        for name, fault in faults.items():
            if fault and not self._is_down.get(name):
                log.error("The query %r is down%s. %s", name, when, fault)
            elif self._is_down.get(name) and not fault:
                log.warning("The query %r is up again%s.", name, when)
            self._is_down[name] = bool(fault)
        self.exporter.is_up = {name: not fault for name, fault in faults.items()}

    def _answer_requests(self, with_postponed: bool) -> None:
        """A request takes effect only if that can be saved."""
        for request in inbox.waiting(self.config.state):
            if not (self.state and (request.is_new or with_postponed)):
                continue
            try:
                state, events = commands.carried_out(request, self.state)
            except ValueError as error:
                log.warning("The request to %s is refused. %s", request.command, error)
                request.refuse(str(error))
                continue
            state.unlogged = state.unlogged + [journal_line(event) for event in events]
            if self._save(state):
                self.state = state
                self._announce(state, events)
                self._write(self._folder.save_model, state)
                request.done()
            else:
                request.postpone()

    def _fit(self, newest: pd.Timestamp, now: pd.Timestamp) -> State:
        """At the first start, and at one with a changed configuration."""
        old, trained = self.state, None
        decisions = old.decisions if old else Decisions()
        if not self.trouble:
            log.info("fitting%s", ", since the configuration has changed" * bool(old))
            with suppress(OSError):  # which the fit meets too
                for remark in mismatches.of_presets(self._source, newest):
                    log.warning("%s", remark)
        until = old.stream.last_time if old else None
        if old and until and abs(newest - until) < self.config.history / 2:
            end = training.history_end(self._source, until := until.tz_convert("UTC"), old.stream)
            # The rows from before then may not do, and no waiting would add to them.
            with suppress(training.TooLittleHistory, ValueError):
                trained = training.train(self._source, end, until, decisions)
        trained = trained or training.train(
            self._source, newest - self.config.step, newest, decisions
        )
        print(trained.summary, flush=True)
        trained.stream.feedback = self._verdicts.feedback
        ledger = old.ledger if old else Ledger()
        if old:
            try:
                trained.stream.take_over(old.stream)
            except ValueError as error:
                if ledger.entries:
                    log.warning("The new model cannot take over the open incidents. %s", error)
            else:
                return self._succeed(trained, now, ledger)
        was_open, is_open = old.stream.incidents if old else [], trained.stream.incidents
        events = ledger.start_over(was_open, is_open, "new normal", trained.read_until)
        return self._install(trained, now, ledger, events)

    def _start_refit(self, state: State, now: pd.Timestamp) -> None:
        log.info("refitting")
        end = training.history_end(self._source, state.read_until, state.stream)
        arguments = end, state.read_until, state.detector, state.n_training_rows, state.decisions
        try:
            self._refit = self._in_background(
                self.config.refit_timeout, training.retrain, self._source, *arguments
            )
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
        planned.apply(state.decisions, successor.stream)  # they may have changed during the refit
        successor.catch_up(self._source, state.read_until)
        if successor.stream.last_time != state.stream.last_time:
            return state
        self._successor = None
        try:
            successor.stream.take_over(state.stream)
        except ValueError as error:
            self._keep_model(state, now, f"the new one cannot take over. {error}")
            return state
        return self._succeed(successor, now, state.ledger)

    def _keep_model(self, state: State, now: pd.Timestamp, reason: str) -> None:
        self.exporter.failures["refit"] += 1
        state.refit_at = now + min(self.config.refit or _REFIT_RETRY, _REFIT_RETRY)
        log.error("The old model stays, because %s", reason)

    def _succeed(self, trained: Trained, now: pd.Timestamp, ledger: Ledger) -> State:
        """With a stream that has taken over."""
        stream, row = trained.stream, trained.stream.last_time
        events = ledger.note(stream.events, row) + ledger.relabel(stream.incidents, row)
        return self._install(trained, now, ledger, events)

    def _install(
        self, trained: Trained, now: pd.Timestamp, ledger: Ledger, events: list[Event]
    ) -> State:
        config, detector = self.config, trained.detector
        # A model with little history behind it is renewed when that has doubled.
        lifetime = min(config.refit or config.history, trained.n_rows * config.step)
        decisions = self.state.decisions if self.state else Decisions()
        decisions = decisions.since(trained.read_until - 2 * config.history)
        planned.apply(decisions, trained.stream)
        state = State(
            config.fingerprint,
            detector,
            trained.n_rows,
            trained.stream,
            fitted_at=now,
            refit_at=now + lifetime,
            read_until=trained.read_until,
            has_scraped=self._source.has_scraped,
            memory=trained.memory,
            ledger=ledger,
            unlogged=self.state.unlogged if self.state else [],
            decisions=decisions,
        )
        self.state = state
        self._record(state, events, must_save=True)
        self._write(self._folder.save_model, state)
        log.info("a new model scores %d services", len(detector.nodes_))
        return state

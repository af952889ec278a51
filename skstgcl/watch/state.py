"""All that a watcher must remember, and the folder that holds it."""

import copy
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import joblib
import pandas as pd

from skstgcl import AdaptiveSTGraphDetector
from skstgcl._frontend import files
from skstgcl._frontend.decisions import Decisions
from skstgcl.streaming import Stream
from skstgcl.watch.blind_spots import Memory
from skstgcl.watch.ledger import Entry, Ledger

_TIMES = ("fitted_at", "refit_at", "read_until")


@dataclass
class State:
    fingerprint: str  # of the configuration that the model was fitted for
    detector: AdaptiveSTGraphDetector
    n_training_rows: int
    stream: Stream
    fitted_at: pd.Timestamp
    refit_at: pd.Timestamp
    read_until: pd.Timestamp
    has_scraped: bool
    memory: Memory
    ledger: Ledger = field(default_factory=Ledger)
    unlogged: list[str] = field(default_factory=list)  # lines that the journal may still lack
    decisions: Decisions = field(default_factory=Decisions)


class Folder:
    """One file holds the whole state, so that a kill leaves it as it was or as it became."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._state, self._copy = path / "state.pickle", path / "state-copy.pickle"

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        refusal = f"Another watcher is running on {self.path}. Stop it, or set another state."
        with files.locked(self.path / "lock", refusal):
            for draft in self.path.glob(files.DRAFTS):
                draft.unlink()
            yield

    def load(self) -> State | None:
        try:
            plain = files.load_state(self._state, "watch")
        except (OSError, ValueError) as damage:
            try:
                plain = files.load_state(self._copy, "watch")
            except OSError, ValueError:
                plain = None
            if plain is None:
                raise damage from None
            warnings.warn(f"{self._state} is damaged, so its copy is used.", stacklevel=2)
        if plain is None:
            return None
        plain["memory"] = Memory.from_plain(plain.get("memory", {}))
        plain["decisions"] = Decisions.from_plain(plain.get("decisions", {}))
        entries = [Entry(**entry) for entry in plain["ledger"].pop("entries")]
        plain["ledger"] = Ledger(entries, **plain["ledger"])
        plain |= {name: pd.Timestamp(plain[name], tz="UTC") for name in _TIMES}
        return State(**plain)

    def save(self, state: State) -> None:
        plain = vars(state) | {name: getattr(state, name).value for name in _TIMES}
        plain |= {"ledger": asdict(state.ledger), "memory": state.memory.as_plain()}
        plain["decisions"] = state.decisions.as_plain()
        plain["stream"] = copy.copy(state.stream)
        plain["stream"].feedback = None  # the verdicts have a file of their own
        files.save_state(self._state, "watch", plain, self._copy)

    def write_journal(self, state: State) -> None:
        """Save the state first. After a kill, the lines that it holds complete the journal."""
        if state.unlogged:
            self._append_once("".join(state.unlogged).encode())
            state.unlogged = []

    def save_model(self, state: State) -> None:
        """A copy for ``skstgcl report``, ``why`` and ``score``."""
        detector = copy.copy(state.detector)
        detector.decisions_ = state.decisions.as_plain()
        with files.replacing(self.path / "model.joblib") as file:
            joblib.dump(detector, file)

    def _append_once(self, text: bytes) -> None:
        """Any beginning of ``text`` with which the journal ends is from an earlier attempt."""
        path = self.path / "incidents.jsonl"
        try:
            with path.open("a+b") as file:
                file.seek(max(0, file.tell() - len(text)))
                tail, view = file.read(), memoryview(text)
                n_done = next(n for n in range(len(tail), -1, -1) if tail.endswith(view[:n]))
                file.write(text[n_done:])
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from error

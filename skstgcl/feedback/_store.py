"""The verdicts of one team."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from skstgcl._incidents.explanation import Explanation
from skstgcl._validation.names import Name
from skstgcl.feedback import _file
from skstgcl.feedback._index import Index
from skstgcl.feedback._signature import Signature, as_name
from skstgcl.feedback._verdict import Kind, Verdict

_COLUMNS = ["id", "verdict", "start", "end", "service", "culprits", "note"]


class Feedback:
    """People's verdicts on incidents, kept apart from any model.

    Pass it as ``feedback`` to a detector's ``explain``, ``incidents`` or ``stream``. A confirmed
    incident moves the blame of those that look like it. A dismissed one makes them notices, unless
    they are clearly larger or longer, are in another service, or show a dead service.

    Verdicts go by the names of services and metrics, so they hold for any later model.

    Examples
    --------
    >>> from skstgcl import AdaptiveSTGraphDetector, Feedback
    >>> from skstgcl.datasets import make_cloud_metrics
    >>> data = make_cloud_metrics(4, anomaly_ratio=0, random_state=0)
    >>> detector = AdaptiveSTGraphDetector(max_epochs=1, random_state=0).fit(data.train)
    >>> X = data.test[:120].copy()
    >>> X.loc[X.index[[*range(20, 30), *range(90, 100)]], ("compute-01", "latency")] *= 10
    >>> feedback = Feedback()
    >>> first = detector.explain(X, X.index[20], X.index[29])
    >>> feedback.add(first, culprits=["storage-03"], note="A lock on the orders table.")
    1
    >>> second = detector.explain(X, X.index[90], X.index[99], feedback=feedback)
    >>> second.nodes.index[0], second.resembles.note
    ('storage-03', 'A lock on the orders table.')
    """

    __module__ = "skstgcl"

    def __init__(self) -> None:
        self._index, self._last_id = Index(), 0

    def add(
        self, explanation: Explanation, culprits: Iterable[Name] | None = None, note: str = ""
    ) -> int:
        """Confirm that an incident was real, and return the verdict's id.

        ``culprits`` are the services that were to blame. The default is the one that it blames.
        """
        explanation = _explanation_of(explanation)
        names = _names(explanation.nodes.index[:1] if culprits is None else culprits)
        number = self._give("confirmed", Signature.of(explanation), names, note)
        if unknown := [name for name in names if name not in explanation.nodes.index]:
            message = f"The explanation has no service {unknown[0]!r}. Is the culprit misspelt?"
            warnings.warn(message, stacklevel=2)
        return number

    def dismiss(self, explanation: Explanation, note: str = "") -> int:
        """Say that an incident was not worth a page, and return the verdict's id."""
        return self._give("dismissed", Signature.of(_explanation_of(explanation)), (), note)

    def remove(self, id: int) -> None:
        """Take a verdict back. Its id is not given out again."""
        kept = [verdict for verdict in self._index.verdicts if verdict.id != id]
        if len(kept) == len(self):
            raise ValueError(f"There is no verdict with the id {id!r}.")
        self._index = Index(kept)

    @property
    def verdicts(self) -> pd.DataFrame:
        """All verdicts by their id, oldest first.

        The columns are ``verdict`` ("confirmed" or "dismissed"), the incident's ``start`` and
        ``end``, the ``service`` that its metrics blamed, the ``culprits`` and the ``note``.
        """
        return _frame(self._index.verdicts)

    def similar(self, explanation: Explanation) -> pd.DataFrame:
        """The ``verdicts``, the most alike first, with a ``similarity`` from 0 to 1."""
        pairs = self._index.nearest(Signature.of(_explanation_of(explanation)), 0)
        similarity = np.array([cosine for _, cosine in pairs], float)
        return _frame([verdict for verdict, _ in pairs]).assign(similarity=similarity)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file atomically. A file that is damaged, or of another kind, is refused."""
        _file.write(Path(path), self._index.verdicts, self._last_id)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file from ``save`` or from a watcher."""
        return cls._of(*_file.read(Path(path)))

    @classmethod
    def _of(cls, verdicts: Iterable[Verdict], last_id: int) -> Self:
        feedback = cls()
        feedback._index, feedback._last_id = Index(verdicts), last_id
        return feedback

    def _give(
        self,
        kind: Kind,
        signature: Signature,
        culprits: tuple[Name, ...],
        note: str,
        incident: int | None = None,
    ) -> int:
        if not isinstance(note, str):
            raise TypeError(f"note must be text, not {type(note).__name__}.")
        self._last_id += 1
        self._index.add(Verdict(self._last_id, kind, culprits, str(note), signature, incident))
        return self._last_id

    def __len__(self) -> int:
        return len(self._index.verdicts)

    def __repr__(self) -> str:
        n_confirmed = sum(verdict.kind == "confirmed" for verdict in self._index.verdicts)
        return f"Feedback({n_confirmed} confirmed, {len(self) - n_confirmed} dismissed)"

    def __getstate__(self) -> dict[str, Any]:
        verdicts = [_file.as_plain(verdict) for verdict in self._index.verdicts]
        return {"format": _file.FORMAT, "verdicts": verdicts, "last_id": self._last_id}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._index = Index(map(_file.from_plain, state["verdicts"]))
        self._last_id = state["last_id"]


def check_feedback(feedback: Any) -> Feedback | None:
    if feedback is not None and not isinstance(feedback, Feedback):
        raise TypeError(
            f"feedback must be a skstgcl.Feedback, not {type(feedback).__name__}. "
            "Feedback.load reads a file."
        )
    return feedback


def _explanation_of(judged: Any) -> Explanation:
    """An incident stands for its explanation."""
    explanation = getattr(judged, "explanation", judged)
    if not isinstance(explanation, Explanation):
        raise TypeError(
            "A verdict needs the result of detector.explain, or an incident of a stream, "
            f"not {type(judged).__name__}."
        )
    return explanation


def _names(culprits: Any) -> tuple[Name, ...]:
    is_one = isinstance(culprits, str) or not isinstance(culprits, Iterable)
    names = [as_name(name) for name in ([culprits] if is_one else culprits)]
    if not names or not all(type(name) in (str, int) for name in names):
        raise ValueError(f"culprits must be the names of one or more services, not {culprits!r}.")
    return tuple(dict.fromkeys(names))


def _frame(verdicts: list[Verdict]) -> pd.DataFrame:
    rows = [
        (v.id, v.kind, (s := v.signature).start, s.end, s.service, list(v.culprits), v.note)
        for v in verdicts
    ]
    return pd.DataFrame(rows, columns=_COLUMNS, dtype=object).astype({"id": int}).set_index("id")

"""What an incident looked like, in names and the metrics' own units, so that no model is needed."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from skstgcl._incidents.explanation import Explanation
from skstgcl._validation.names import Name

_MOST_KEPT = 16  # of the series and of the suspects; in a large system the rest is noise

Key = tuple[Name, Name, str]


class Symptom(NamedTuple):
    service: Name
    metric: Name
    direction: str
    surprise: float
    change: float  # from the expected value, at the worst
    is_decisive: bool  # it does harm, or has the most blame where none does


@dataclass(frozen=True)
class Signature:
    suspects: tuple[tuple[Name, float], ...]  # by the metrics alone, in shares of the most blame
    start: pd.Timestamp | None
    end: pd.Timestamp | None
    minutes: float
    has_dead_service: bool
    symptoms: tuple[Symptom, ...]

    @classmethod
    def of(cls, explanation: Explanation) -> Self:
        details = explanation.details
        blame = explanation.nodes if explanation.unaided is None else explanation.unaided
        shares = blame.iloc[:_MOST_KEPT].clip(0) / (blame.iloc[0] or 1)
        is_decisive, surprise = details.harmful.to_numpy(copy=True), details.surprise.to_numpy()
        is_decisive[0] |= not is_decisive.any()
        rows = np.union1d(
            np.argsort(-surprise, kind="stable")[:_MOST_KEPT], np.flatnonzero(is_decisive)
        )
        kept = details.iloc[rows]
        change = np.nan_to_num((kept.observed - kept.expected).abs().to_numpy(float))
        numbers = (map(_rounded, column) for column in (surprise[rows], change))
        columns = kept.index, kept.direction, *numbers, is_decisive[rows].tolist()
        return cls(
            tuple((as_name(name), _rounded(share)) for name, share in shares.items()),
            _time(explanation.start),
            _time(explanation.end),
            explanation.duration / pd.Timedelta(minutes=1),
            bool(explanation.dead),
            tuple(
                Symptom(as_name(service), as_name(metric), *rest)
                for (service, metric), *rest in zip(*columns, strict=True)
            ),
        )

    @property
    def service(self) -> Name:
        return self.suspects[0][0]

    @property
    def unit_vector(self) -> dict[Key, float]:
        length = math.hypot(*(symptom.surprise for symptom in self.symptoms))
        return {s[:3]: s.surprise / length for s in self.symptoms if s.surprise}

    @cached_property
    def changes(self) -> dict[Key, float]:
        return {symptom[:3]: symptom.change for symptom in self.symptoms}


def as_name(name: Any) -> Name:
    """A column's label may be one of NumPy's scalars."""
    return name.item() if isinstance(name, np.generic) else name


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _time(label: Any) -> pd.Timestamp | None:
    return label if isinstance(label, pd.Timestamp) else None

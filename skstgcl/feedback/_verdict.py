"""One judged incident."""

from dataclasses import dataclass
from typing import Literal

from skstgcl._validation.names import Name
from skstgcl.feedback._signature import Signature

Kind = Literal["confirmed", "dismissed"]


@dataclass(frozen=True)
class Verdict:
    id: int
    kind: Kind
    culprits: tuple[Name, ...]
    note: str
    signature: Signature
    incident: int | None = None  # its id in a watcher

"""The file of verdicts: JSON with a format number, and one verdict to a line."""

import json
import math
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from skstgcl._atomic import replacing
from skstgcl.feedback._signature import Signature, Symptom
from skstgcl.feedback._verdict import Kind, Verdict

FORMAT = 1
_MARK = "skstgcl_verdicts"


def write(path: Path, verdicts: list[Verdict], last_id: int) -> None:
    """What is there already must be readable, since a person could still mend it."""
    if path.exists():
        read(path)
    lines = ",\n".join(json.dumps(as_plain(verdict)) for verdict in verdicts)
    text = f'{{"{_MARK}": {FORMAT}, "last_id": {last_id}, "verdicts": [\n{lines}\n]}}\n'
    with replacing(path) as file:
        file.write(text.encode())


def read(path: Path) -> tuple[list[Verdict], int]:
    """The verdicts, and the last id that was given out."""
    try:
        content = _typed(json.loads(path.read_bytes()), dict)
        if (version := _typed(content[_MARK], int)) <= FORMAT:
            verdicts = [from_plain(plain) for plain in _typed(content["verdicts"], list)]
            if len(ids := {verdict.id for verdict in verdicts}) < len(verdicts):
                raise ValueError("two verdicts have one id")
            return verdicts, max([_typed(content["last_id"], int), *ids])
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{path} is no file of verdicts, or it is damaged ({cause}). Mend it, or move it away."
        ) from None
    raise ValueError(
        f"{path} has format {version}, and this version reads format {FORMAT}. Upgrade skstgcl."
    )


def as_plain(verdict: Verdict) -> dict[str, Any]:
    said = {"verdict": verdict.kind, "culprits": list(verdict.culprits), "note": verdict.note}
    return (
        {"id": verdict.id, "incident": verdict.incident}
        | said
        | signature_as_plain(verdict.signature)
    )


def from_plain(plain: dict[str, Any]) -> Verdict:
    if (kind := _typed(plain, dict)["verdict"]) not in get_args(Kind):
        raise ValueError(f"{kind!r:.40} is no verdict")
    culprits = tuple(_typed(name, str, int) for name in _typed(plain["culprits"], list))
    note, signature = _typed(plain["note"], str), signature_from_plain(plain)
    incident = _typed(plain["incident"], int, type(None))
    return Verdict(_typed(plain["id"], int), kind, culprits, note, signature, incident)


def signature_as_plain(signature: Signature) -> dict[str, Any]:
    return {
        "suspects": [list(suspect) for suspect in signature.suspects],
        "start": signature.start and signature.start.isoformat(),
        "end": signature.end and signature.end.isoformat(),
        "minutes": signature.minutes,
        "dead": signature.has_dead_service,
        "symptoms": [list(symptom) for symptom in signature.symptoms],
    }


def signature_from_plain(plain: dict[str, Any]) -> Signature:
    if not (suspects := _typed(plain["suspects"], list)):
        raise ValueError("an incident has no suspects")
    return Signature(
        tuple((_typed(name, str, int), _size(share)) for name, share in suspects),
        _time(plain["start"]),
        _time(plain["end"]),
        _size(plain["minutes"]),
        _typed(plain["dead"], bool),
        tuple(map(_symptom, _typed(plain["symptoms"], list))),
    )


def _symptom(plain: Any) -> Symptom:
    service, metric, direction, surprise, change, is_decisive = _typed(plain, list)
    names = _typed(service, str, int), _typed(metric, str, int), _typed(direction, str)
    return Symptom(*names, _size(surprise), _size(change), _typed(is_decisive, bool))


def _time(text: Any) -> pd.Timestamp | None:
    if text is None:
        return None
    if (time := pd.Timestamp(_typed(text, str))) is pd.NaT:
        raise ValueError(f"{text!r} is no time")
    return time


def _size(value: Any) -> float:
    if not 0 <= _typed(value, float, int) < math.inf:
        raise ValueError(f"{value} is no size")
    return float(value)


def _typed(value: Any, *types: type) -> Any:
    if type(value) not in types:
        raise TypeError(f"{value!r:.40} is no {types[0].__name__}")
    return value

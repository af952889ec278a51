"""``confirm``, ``dismiss`` and ``verdicts``."""

from pathlib import Path

from skstgcl.feedback._verdict import Verdict
from skstgcl.watch import verdicts as verdict_file
from skstgcl.watch.config import read_config
from skstgcl.watch.judging import judge


def confirm(config: Path, incident: str, culprit: list[str] | None, note: str) -> None:
    print(judge(read_config(config), incident, "confirmed", culprit or [], note))


def dismiss(config: Path, incident: str, note: str) -> None:
    print(judge(read_config(config), incident, "dismissed", [], note))


def verdicts(file: Path, remove: int | None) -> None:
    file.stat()
    path = verdict_file.path_in(read_config(file).state) if file.suffix == ".toml" else file
    if remove is None:
        print("\n".join(map(_line, verdict_file.read(path)._index.verdicts)) or "no verdicts")
        return
    with verdict_file.editing(path) as feedback:
        feedback.remove(remove)
    print(f"took back verdict {remove}")


def _line(verdict: Verdict) -> str:
    """``repr`` keeps a note from steering the terminal."""
    signature = verdict.signature
    incident = "an incident" if verdict.incident is None else f"incident {verdict.incident}"
    line = f"verdict {verdict.id}: {verdict.kind} {incident} ({signature.service})"
    line += f" of {signature.start}" if signature.start else ""
    line += f", with {', '.join(map(str, verdict.culprits))} to blame" if verdict.culprits else ""
    return f"{line}: {verdict.note!r}" if verdict.note else line

"""The sentences of a summary that tell of a judged incident."""

import textwrap
from typing import Any

from skstgcl._incidents.explanation import Precedent
from skstgcl._incidents.quantities import moment

_LONGEST_NOTE = 300  # characters, so that a page still fits on a phone


def resemblance(precedent: Precedent, start: Any) -> str:
    if precedent.start is None:
        said = f"It resembles a {precedent.verdict} incident"
    elif precedent.start == start:
        said = f"It has been {precedent.verdict}"
    else:
        said = f"It resembles the {precedent.verdict} incident of {moment(precedent.start)}"
    if precedent.culprits:
        said += f", with {', '.join(map(str, precedent.culprits))} to blame"
    return f"{said} (verdict {precedent.id}).{_note(precedent.note)}"


def _note(note: str) -> str:
    """One line, with nothing that steers a terminal or cannot be encoded."""
    printable = "".join(char if char.isprintable() else " " for char in note)
    lines = textwrap.wrap(printable.strip(), _LONGEST_NOTE)
    return f" Note: {lines[0]}{' …' * (len(lines) > 1)}" if lines else ""

"""The ``skstgcl`` command: arguments to the public API, and failures to one line."""

import ast
import os
import re
import shlex
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from skstgcl.cli._arguments import READING_OPTIONS, parse
from skstgcl.cli._imports import import_frozen

# Each takes seconds to import, so a command loads only its own, and --help loads none.
_MODULES = {
    "accept": "_watching",
    "backtest": "_backtesting",
    "confirm": "_judging",
    "demo": "_demo",
    "dismiss": "_judging",
    "fit": "_fitting",
    "maintenance": "_watching",
    "report": "_reporting",
    "score": "_scoring",
    "verdicts": "_judging",
    "watch": "_watching",
    "why": "_asking",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, by default that of ``sys.argv``, and return its exit status."""
    said: set[str] = set()

    def say(kind: str, message: object) -> None:
        line = f"skstgcl: {kind}: {_with_flags(' '.join(str(message).split()))}"
        if line not in said:
            said.add(line)
            print(line, file=sys.stderr)

    try:
        parsed = parse(arguments)
        name = parsed.pop("command")
        command = getattr(import_frozen(f"{__name__}.{_MODULES[name]}"), name)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            command(**parsed)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has all it wants. Python would try to flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        say("error", "Interrupted.")
        return 130
    except OSError as error:
        say("error", f"{error.filename}: {error.strerror}." if error.filename else error)
    except (ValueError, ImportError, FloatingPointError) as error:
        say("error", error)
    except ExceptionGroup as errors:
        for fault in errors.exceptions:
            say("error", fault)
    except MemoryError:
        say("error", "Out of memory. Pass a longer --step, or a shorter --start to --end.")
    else:
        return 0
    return 1


def _with_flags(message: str) -> str:
    """The library writes an option as `name=value`, where this user types --name value."""

    def as_flag(match: re.Match[str]) -> str:
        flag = match[1].replace("_", "-")
        try:
            value: Any = ast.literal_eval(match[2] or "None")
        except SyntaxError, ValueError:
            return match[0]
        if value is None or isinstance(value, bool):
            return f"--no-{flag}" if value is False else f"--{flag}"
        return f"--{flag} {shlex.quote(','.join(value) if isinstance(value, list) else str(value))}"

    return re.sub(rf"`({'|'.join(READING_OPTIONS)})(?:=([^`]+))?`", as_flag, message)

"""The commands' arguments. This imports nothing slow."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from skstgcl import __version__


def _names(help: str) -> dict[str, Any]:
    return {"metavar": "NAMES", "type": lambda text: [*filter(None, text.split(","))], "help": help}


def _share_or_duration(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _kinds(text: str) -> str | dict[str, str] | None:
    if text in ("auto", "none"):
        return None if text == "none" else text
    pairs = [pair.rpartition("=") for pair in text.split(",")]
    if not all(metric for metric, _, _ in pairs):
        raise argparse.ArgumentTypeError(f"{text!r} is neither none nor like queue=resource")
    return {metric: kind for metric, _, kind in pairs}


READING_OPTIONS: dict[str, dict[str, Any]] = {
    "time": _names("the column of the time"),
    "service": _names("the columns or labels that name the service, separated by commas"),
    "metric": _names("those that name the metric"),
    "value": _names("those that hold the values"),
    "replica": _names("those that tell replicas apart, beside pod, instance and the like"),
    "pattern": {"metavar": "REGEX", "help": "splits names by (?P<service>...) and (?P<metric>...)"},
    "counters": _names("all the metrics to turn into rates, or '' for none"),
    "merge": {"choices": ["mean", "sum", "max"], "help": "how to merge replicas"},
    "duplicates": {"choices": ["first", "last", "mean"], "help": "which of two values to keep"},
    "step": {"help": "the time between rows, such as 30s or 5min"},
    "start": {"metavar": "TIME", "help": "leave out earlier samples"},
    "end": {"metavar": "TIME", "help": "leave out later samples"},
    "timezone": {"metavar": "ZONE", "help": "of times that carry none, such as Europe/Berlin"},
    "dayfirst": {"action": argparse.BooleanOptionalAction, "help": "how to read 01/02/2026"},
    "time_format": {"metavar": "FORMAT", "help": "a strptime format, or s or ms for epoch times"},
    "decimal": {"metavar": "MARK", "help": "the decimal mark, '.' or ','"},
    "encoding": {"help": "of text that is not UTF-8 or UTF-16, such as cp1252"},
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"skstgcl: error: {message}. See '{self.prog} --help'.\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="skstgcl", description="Find anomalies in service metrics, and the service to blame."
    )
    parser.add_argument("--version", action="version", version=f"skstgcl {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    fit, score, report, demo = (
        commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        for name, text in [
            ("fit", "learn what is normal from a file of metrics"),
            ("score", "print each row's score as CSV, or the incidents as JSON lines"),
            ("report", "write one HTML page with the incidents and their causes"),
            ("demo", "simulate a system, then fit, score and report on it"),
        ]
    )
    for command in (score, report):
        command.add_argument("model", metavar="MODEL", type=Path, help="a trusted file from fit")
    for command in (fit, score, report):
        command.add_argument(
            "file", metavar="FILE", type=Path, help="CSV, TSV, Parquet, or Prometheus's JSON"
        )
        note = None if command is fit else "The default is to read it as the training file was."
        reading = command.add_argument_group("reading FILE", note)
        for name, keywords in READING_OPTIONS.items():
            reading.add_argument(f"--{name.replace('_', '-')}", **keywords)
    for command, default in [
        (fit, "model.joblib"),
        (report, "report.html"),
        (demo, "skstgcl-demo"),
    ]:
        command.add_argument(
            "-o", "--output", type=Path, default=default, metavar="PATH", help=f"default: {default}"
        )
    fit.add_argument(
        "--graph", type=Path, metavar="CSV", help="known calls, in columns source and target"
    )
    fit.add_argument(
        "--false-alarm-rate",
        type=_share_or_duration,
        metavar="RATE",
        help="the time between false incidents (default: 7D), or the share of normal rows to flag",
    )
    fit.add_argument(
        "--metric-kinds",
        type=_kinds,
        default="auto",
        metavar="METRIC=KIND,...",
        help="latency, errors, success, capacity, traffic, resource or unknown, where a name "
        "misleads; none makes all unknown",
    )
    fit.add_argument("--scale-to-zero", **_names("services that may stop without an alarm"))
    fit.add_argument("--max-epochs", type=int, metavar="N", help="fewer are faster")
    fit.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    score.add_argument("--incidents", action="store_true", help="print incidents as JSON lines")
    return parser

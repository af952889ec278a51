"""The commands' arguments. This imports nothing slow."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from skstgcl import __version__
from skstgcl.watch.shipped import FILES, shipped_text


def _names(help: str) -> dict[str, Any]:
    return {"metavar": "NAMES", "type": lambda text: [*filter(None, text.split(","))], "help": help}


def _share_or_duration(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _rows_or_duration(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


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


_CONFIG = "watch.toml"
_DEVICE: dict[str, Any] = {"help": "auto, cpu, cuda or cuda:N"}
_SPAN: dict[str, Any] = {"type": _rows_or_duration, "metavar": "SPAN"}
_PARAMETERS: dict[str, dict[str, Any]] = {
    "false_alarm_rate": {
        "type": _share_or_duration,
        "metavar": "RATE",
        "help": "the time between false incidents (default: 7D), or a share of the rows to flag",
    },
    "metric_kinds": {
        "type": _kinds,
        "metavar": "METRIC=KIND,...",
        "help": "latency, errors, success, capacity, traffic, resource, space, headroom, backlog, "
        "hit_ratio or unknown, where a name misleads; none makes all unknown",
    },
    "scale_to_zero": _names("services that may stop without an alarm"),
    "drift_horizon": _SPAN | {"help": "after which a shift is the new normal (default: 1D)"},
    "max_epochs": {"type": int, "metavar": "N", "help": "fewer are faster"},
    "seed": {"type": int, "metavar": "N", "dest": "random_state", "help": "default: 0"},
    "device": _DEVICE,
}
_JOINING: dict[str, dict[str, Any]] = {
    "min_duration": _SPAN | {"help": "the flagged rows or time that make one (default: 2)"},
    "cooldown": _SPAN | {"help": "the quiet rows or time that end one (default: 10)"},
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"skstgcl: error: {message}. See '{self.prog} --help'.\n")


def parse(arguments: Sequence[str] | None) -> dict[str, Any]:
    """The options of a group that were given come as one dict, under the group's name."""
    parser = make_parser()
    parsed = vars(parser.parse_args(arguments))
    if "print" in parsed:
        config = parsed["config"]
        if config != Path(_CONFIG):
            config.stat()  # only the default may be missing
        print(shipped_text(parsed["print"], config), end="")
        parser.exit()
    for key in [key for key in parsed if "." in key]:
        group, name = key.split(".")
        parsed[group] = parsed[group] | {name: parsed.pop(key)}
    return parsed


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="skstgcl", description="Find anomalies in service metrics, and the service to blame."
    )
    parser.add_argument("--version", action="version", version=f"skstgcl {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    (
        watch,
        backtest,
        accept,
        confirm,
        dismiss,
        verdicts,
        maintenance,
        fit,
        score,
        report,
        why,
        demo,
    ) = (
        commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        for name, text in [
            ("watch", "score a Prometheus server's metrics live, and export the incidents"),
            ("backtest", "list what a watcher would have paged for in the server's history"),
            ("accept", "have a watcher take an open incident as the new normal"),
            ("confirm", "tell a watcher that an incident was real, and who was to blame"),
            ("dismiss", "tell a watcher that an incident was not worth a page"),
            ("verdicts", "list what was confirmed and dismissed, or take a verdict back"),
            ("maintenance", "tell a watcher of planned work, for which it must not page"),
            ("fit", "learn what is normal from a file of metrics, or from Prometheus"),
            ("score", "print each row's score as CSV, or the incidents as JSON lines"),
            ("report", "write one HTML page with the incidents and their causes"),
            ("why", "say why a service did not page in a span of time"),
            ("demo", "simulate a system, then fit, score and report on it"),
        ]
    )
    for command in (watch, backtest, accept, confirm, dismiss, maintenance):
        default = {"nargs": "?", "default": _CONFIG, "help": f"default: {_CONFIG}"}
        command.add_argument("config", metavar="CONFIG", type=Path, **default)  # type: ignore[arg-type]
    watch.add_argument("--check", action="store_true", help="try the queries once, and exit")
    watch.add_argument(
        "--print",
        choices=FILES,
        default=argparse.SUPPRESS,
        help="print a first configuration, the alert rules or the Grafana dashboard, and exit",
    )
    backtest.add_argument("--start", metavar="TIME", help="default: 30 days before the end")
    backtest.add_argument("--end", metavar="TIME", help="default: now")
    backtest.add_argument(
        "--incidents", type=Path, metavar="CSV", help="known incidents, in columns start and end"
    )
    accept.add_argument("incident", metavar="SERVICE", help="the service to blame, or the id")
    maintenance.add_argument(
        "--services", default=[], **_names("separated by commas; default: all")
    )
    maintenance.add_argument("--start", metavar="TIME", help="default: now")
    ending = maintenance.add_mutually_exclusive_group()
    ending.add_argument(
        "--end",
        metavar="TIME",
        help="or a duration, such as 2h; without it, the windows are listed",
    )
    ending.add_argument("--cancel", action="store_true", help="end the windows now, later ones too")

    for command in (score, report, why):
        command.add_argument("model", metavar="MODEL", type=Path, help="a trusted file from fit")
        command.add_argument("--device", **_DEVICE)
        command.add_argument(
            "--maintenance",
            type=Path,
            metavar="CSV",
            help="planned work, in columns start, end and optionally service",
        )
        _add_group(command, "joining", _JOINING, "incidents")
    for command in (fit, score, report, why):
        forms = (
            "CSV, TSV or Parquet; an export of Prometheus, VictoriaMetrics, CloudWatch, Graphite "
            "or Zabbix; or a watcher's .toml to query the server"
        )
        command.add_argument("file", metavar="FILE", type=Path, help=forms)
        note = None if command is fit else "The default is to read it as the training file was."
        _add_group(command, "reading", READING_OPTIONS, "reading FILE", note)
    for command, path in [
        (backtest, "backtest.html"),
        (fit, "model.joblib"),
        (report, "report.html"),
        (demo, "skstgcl-demo"),
    ]:
        command.add_argument(
            "-o", "--output", type=Path, default=path, metavar="PATH", help=f"default: {path}"
        )
    fit.add_argument(
        "--graph", type=Path, metavar="CSV", help="known calls, in columns source and target"
    )
    fit.add_argument(
        "--exclude", type=Path, metavar="CSV", help="spans to leave out, in columns start and end"
    )
    _add_group(fit, "parameters", _PARAMETERS, "the model")
    score.add_argument("--incidents", action="store_true", help="print incidents as JSON lines")
    score.add_argument(
        "--state", type=Path, metavar="PATH", help="a file in which one run leaves off for the next"
    )
    why.add_argument("service", metavar="SERVICE", help="the one that should have paged")
    why.add_argument("since", metavar="START", help="such as '2026-01-08 22:00'")
    why.add_argument("until", metavar="END", nargs="?", help="default: the last row")
    _add_judging(confirm, dismiss, verdicts, heeding=(score, report, backtest))
    return parser


def _add_judging(
    confirm: argparse.ArgumentParser,
    dismiss: argparse.ArgumentParser,
    verdicts: argparse.ArgumentParser,
    heeding: Sequence[argparse.ArgumentParser],
) -> None:
    for command in (confirm, dismiss):
        command.add_argument(
            "incident", metavar="ID", help="or the service that an open one blames"
        )
        command.add_argument("--note", default="", metavar="TEXT", help="shown with look-alikes")
    confirm.add_argument(
        "--culprit",
        action="extend",
        **_names("the services to blame, separated by commas; default: the one that it names"),
    )
    verdicts.add_argument(
        "file",
        nargs="?",
        default=_CONFIG,
        type=Path,
        metavar="FILE",
        help=f"a watcher's .toml, or a file of verdicts; default: {_CONFIG}",
    )
    verdicts.add_argument("--remove", type=int, metavar="N", help="take back the verdict N")
    for command in heeding:
        command.add_argument(
            "--verdicts", type=Path, metavar="JSON", help="confirmed and dismissed incidents"
        )


def _add_group(
    command: argparse.ArgumentParser,
    name: str,
    options: dict[str, dict[str, Any]],
    title: str,
    note: str | None = None,
) -> None:
    command.set_defaults(**{name: {}})
    group = command.add_argument_group(title, note)
    for option, keywords in options.items():
        # Else argparse would show the destination.
        shown = {} if keywords.keys() & {"choices", "action"} else {"metavar": option.upper()}
        keywords = shown | keywords | {"dest": f"{name}.{keywords.get('dest', option)}"}
        group.add_argument(f"--{option.replace('_', '-')}", default=argparse.SUPPRESS, **keywords)

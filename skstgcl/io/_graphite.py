"""Replies of Graphite's render API, as CSV or JSON, to a long table."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from skstgcl.io._cells import as_text, is_blank, refuse
from skstgcl.io._limits import check_name, check_series
from skstgcl.io._long import COLUMNS, label_table, paired, stack
from skstgcl.io._names import clean, find_roles, joined
from skstgcl.io._options import Options
from skstgcl.io._paths import split_names

# Functions around one series, as in scale(shop.cart.bytes,8).
_CALLS = re.compile(r"((?:\w++\()++)([^(),*{\[]++)[,)][^(]*+")


def from_json(series: Iterable[dict], options: Options) -> tuple[pd.DataFrame, dict]:
    targets, samples = [], []
    for each in series:
        points = each["datapoints"]
        targets.append(target := clean(each["target"]))
        samples.append(paired([p[1] for p in points], [p[0] for p in points], repr(target)))
    return stack([*zip(_labels(targets, options), samples, strict=True)]), COLUMNS


def from_csv(table: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, dict]:
    """``table`` has the columns target, time and value."""
    for _, column in table.iloc[:, 3:].items():
        refuse(column, ~is_blank(column), "lies past the name, the time and the value.")
    if (is_nameless := as_text(table["target"]).str.strip() == "").any():
        for name in ("time", "value"):
            refuse(table[name], is_nameless & ~is_blank(table[name]), "has no name before it.")
        table = table[~is_nameless]
    owners, targets = pd.factorize(table["target"])
    check_series(len(targets))
    labels = label_table(_labels([*map(clean, targets)], options), owners).set_axis(table.index)
    columns = {"time": "time", "value": "value"}
    labels = labels.rename(columns=lambda tag: f"tag_{tag}" if tag in columns else tag)
    return labels.assign(time=table["time"], value=table["value"]), columns


def _labels(targets: list[str], options: Options) -> list[dict[str, str]]:
    if options.pattern:
        return [{"series": target} for target in targets]
    parsed = {target: _parse(target) for target in targets}
    counts = Counter(repr(each) for each in parsed.values())
    for target, (path, functions, tags) in parsed.items():
        if functions and counts[repr(parsed[target])] > 1:  # only the arguments tell them apart
            parsed[target] = (path, target.replace(path, "", 1), tags)
    paths = dict.fromkeys(path for path, _, tags in parsed.values() if not tags)
    names = split_names([*paths], ".", options)
    # The series with no tags keep their service where the others do.
    tag_names = dict.fromkeys(tag for *_, tags in parsed.values() for tag in tags)
    *_, service_label = find_roles([*tag_names], options)[0] or ["service"]
    labels = {}
    for target, (path, functions, tags) in parsed.items():
        service, metric = ("", path) if tags else names[path]
        name = {"__name__": joined([metric, functions])}
        labels[target] = (tags or {service_label: service}) | name
    return [labels[target] for target in targets]


def _parse(target: str) -> tuple[str, str, dict[str, str]]:
    """The path, the functions around it, and the tags of ``path;tag=value``."""
    check_name(target)
    call = _CALLS.fullmatch(target)
    if not call and "(" in target:
        return target, "", {}
    path, *tags = (call[2] if call else target).split(";")
    functions = joined(call[1].split("(")[::-1]) if call else ""
    return path, functions, {tag.partition("=")[0]: tag.partition("=")[2] for tag in tags}

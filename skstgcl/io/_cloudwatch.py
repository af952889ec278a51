"""Replies of CloudWatch's ``get-metric-data`` and ``get-metric-statistics`` to a long table."""

import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pandas as pd

from skstgcl._validation.table import list_some
from skstgcl.io._counters import COUNTER_NAME
from skstgcl.io._limits import check_name, check_series
from skstgcl.io._long import COLUMNS, check_lengths, paired, stack
from skstgcl.io._names import clean, joined, key, named
from skstgcl.io._omitted import is_count, with_zeros
from skstgcl.io._options import Options
from skstgcl.io._paths import is_measure, mostly, split_names
from skstgcl.io._times import read_times

_SOLE_SERVICE = "cloudwatch"  # a label leaves out the dimensions that all results share
_STATISTICS = ["Average", "Sum", "Minimum", "Maximum", "SampleCount"]


@dataclass
class _Result:
    """One series, from all the pages that hold a part of it."""

    times: list = field(default_factory=list)
    values: list = field(default_factory=list)
    status: str = "Complete"
    unit: str = ""

    @property
    def is_whole(self) -> bool:
        return _keyword(self.status) == "complete"


_Results = dict[tuple[str, str], _Result]  # by label, and by Id or statistic


def from_metric_data(pages: Iterable[dict], options: Options) -> tuple[pd.DataFrame, dict]:
    results: _Results = defaultdict(_Result)
    remarks: list[dict] = []
    for page in pages:
        for each in page["MetricDataResults"]:
            result = results[_words(each.get("Label") or each["Id"]), clean(each.get("Id", ""))]
            times, values = each.get("Timestamps") or [], each.get("Values") or []
            check_lengths(times, values, each.get("Label"))
            result.values += values
            result.times += times
            result.status = clean(each.get("StatusCode", "Complete"))  # a later page completes it
            remarks += each.get("Messages") or []
        remarks += page.get("Messages") or []
    _warn(
        results, [clean(each.get("Value", each)) for each in remarks], bool(page.get("NextToken"))
    )
    _check_names(results)
    counts = [is_count(label, query) for label, query in results]
    return _table(results, _labels_of_queries([*results], options), counts, options), COLUMNS


def from_statistics(replies: Iterable[dict], options: Options) -> tuple[pd.DataFrame, dict]:
    results: _Results = defaultdict(_Result)
    for reply in replies:
        label = _words(reply["Label"])
        for point in reply["Datapoints"]:
            numbers = {name: point[name] for name in _STATISTICS if name in point}
            for statistic, value in (numbers | (point.get("ExtendedStatistics") or {})).items():
                result, unit = results[label, statistic], point.get("Unit", "")
                if result.times and unit != result.unit and _keyword(unit) != _keyword(result.unit):
                    units = list_some([result.unit, unit])
                    raise ValueError(f"{label!r} mixes units: {units}. Ask for one, with --unit.")
                result.times.append(point["Timestamp"])
                result.values.append(value)
                result.unit = unit
    _check_names(results)
    n_statistics, labels, counts = Counter(label for label, _ in results), [], []
    earlier = set(options.spelled("metrics"))
    for (label, statistic), result in results.items():
        name = joined([label, statistic])
        name = name if n_statistics[label] > 1 or name in earlier else label
        labels.append({"series": name} if options.pattern else _pair(_SOLE_SERVICE, name))
        counts.append(is_count(f"{label} {statistic}", unit=result.unit))
    return _table(results, labels, counts, options), COLUMNS


def _words(label: str) -> str:
    return " ".join(clean(label).split())


def _keyword(text: str) -> str:
    return key(unicodedata.normalize("NFKC", text))


def _check_names(results: _Results) -> None:
    check_series(len(results))
    for name in chain.from_iterable(results):
        check_name(name)


def _warn(results: _Results, remarks: list[str], has_more: bool) -> None:
    by_status = defaultdict(list)
    for (label, _), result in results.items():
        if not result.is_whole:
            by_status[result.status].append(label)
    if has_more and "PartialData" not in by_status:
        remarks.append("The last page has a NextToken, so further pages are missing.")
    for status, labels in by_status.items():
        advice = " Fetch the further pages, or a shorter range." * (status == "PartialData")
        remarks.append(f"{list_some(labels)} came as {status}, so samples are missing.{advice}")
    for remark in dict.fromkeys(remarks):
        warnings.warn(f"CloudWatch: {remark}", stacklevel=2)


def _pair(service: str, metric: str) -> dict[str, str]:
    return {"service": service, "__name__": metric}


def _labels_of_queries(keys: list[tuple[str, str]], options: Options) -> list[dict[str, str]]:
    chosen = named(["Label", "Id"], [*(options.service or ()), *(options.metric or ())])
    if chosen or options.pattern:
        has_label = "Label" in chosen
        return [{"Label" if has_label else "series": label, "Id": query} for label, query in keys]
    n_queries = Counter(label for label, _ in keys)
    names = split_names([*n_queries], " ", options)
    words = {label for label in n_queries if " " not in label}
    if words & set(options.spelled("services")):
        are_metrics = False
    else:
        are_metrics = mostly(lambda word: is_measure(word) or is_count(word), words)
    # Where queries give the same label, their Id is the part of the name that the label lacks.
    alike = {query for label, query in keys if n_queries[label] > 1}
    has_alike_words = any(n_queries[word] > 1 for word in words)
    earlier, labels = {*options.spelled("services"), *options.spelled("metrics")}, []
    for label, query in keys:
        service, metric = names[label]
        is_needed = query in alike or (label in words and has_alike_words)
        if label in words and are_metrics:
            labels.append(_pair(query if is_needed or query in earlier else _SOLE_SERVICE, label))
        else:
            full = joined([metric, query])
            labels.append(_pair(service, full if is_needed or full in earlier else metric))
    return labels


def _table(results: _Results, labels: list, counts: list[bool], options: Options) -> pd.DataFrame:
    times = pd.Series([time for result in results.values() for time in result.times], name="time")
    # CloudWatch's times are UTC unless they say otherwise.
    as_given = Options(None, time_format=None, dayfirst=None, timezone="UTC")
    stamps = read_times(times, as_given).stamps if len(times) else np.empty(0)
    ends = np.cumsum([len(result.times) for result in results.values()], dtype=int)
    samples = [
        paired(own, result.values, label)
        for own, ((label, _), result) in zip(np.split(stamps, ends), results.items(), strict=False)
    ]
    are_whole = [result.is_whole for result in results.values()]
    samples = with_zeros(samples, counts, are_whole, options.step)
    table = stack([*zip(labels, samples, strict=True)])
    # HTTPCode_ELB_5XX_Count is a sum for each period, and only named like a counter.
    words = {word for label, query in results for word in [*label.split(), query]}
    sums = (word for word in words if (m := COUNTER_NAME.search(word)) and m[1].lower() != "total")
    table.attrs["stored_names"] = dict.fromkeys(sums, "")
    return table

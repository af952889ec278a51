"""Any table of metrics to the detector's wide frame."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skstgcl.io._counters import find_counters
from skstgcl.io._fill import fill
from skstgcl.io._grid import Grid
from skstgcl.io._options import Options
from skstgcl.io._samples import Samples, collect_samples
from skstgcl.io._table import find_series, split_off_time
from skstgcl.io._times import SECOND, Times, read_times, refuse_strays
from skstgcl.io._units import RESCALED

Names = str | list[str] | None


def to_wide(
    frame: pd.DataFrame,
    *,
    time: Names = None,
    service: Names = None,
    metric: Names = None,
    value: Names = None,
    replica: Names = None,
    pattern: str | None = None,
    counters: Names = None,
    merge: str | None = None,
    duplicates: str | None = None,
    step: Any = None,
    start: Any = None,
    end: Any = None,
    timezone: str | None = None,
    dayfirst: bool | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    like: Any = None,
) -> pd.DataFrame:
    """Turn a long or wide table of metrics into the frame that the detector takes.

    Samples are aligned to one grid without looking ahead, counters become rates per second, and
    replicas are merged into their service. What is ambiguous is an error that names the option
    which settles it.

    Parameters
    ----------
    frame : pandas.DataFrame
        Cells may be numbers or text. It is not changed.
    time, service, metric, value : str or list of str, optional
        The columns, or Prometheus labels, that hold these, if their names are not usual ones.
        Several are joined, and several ``value`` columns are a metric each.
    replica : str or list of str, optional
        Columns or labels that tell a service's replicas apart, beside pod, instance and the like.
    pattern : str, optional
        A regular expression for the series' names, with the group ``service`` and optionally
        ``metric``. Names that give the same two are replicas.
    counters : str or list of str, optional
        All the metrics to turn into rates. By default, those that end in ``_total``, ``_count``,
        ``_sum`` or ``_bucket`` and seldom fall.
    merge : {"mean", "sum", "max"}, optional
        How to merge replicas. By default counters' rates are summed and the rest averaged.
    duplicates : {"first", "last", "mean"}, optional
        What to keep where a series has different values at one time.
    step : str, timedelta or number of seconds, optional
        The time between rows. By default, that of the median series.
    start, end : str or timestamp, optional
        Read only the samples in this span, inclusive.
    timezone : str, optional
        The zone of times that carry none, and of the result.
    dayfirst : bool, optional
        How to read dates such as 01/02/2026 if no other date settles it.
    time_format : str, optional
        A ``strptime`` format, or the unit of epoch times: "s", "ms", "us" or "ns".
    decimal : {".", ","}, optional
        The decimal mark, if no number settles it.
    like : pandas.DataFrame or dict, optional
        An earlier result, or its ``attrs["reading"]``. The table gets the same options, grid,
        counters, time zone and spelling of names, however short it is.

    Returns
    -------
    pandas.DataFrame
        Floats with (service, metric) columns, on a sorted ``DatetimeIndex``.

    Raises
    ------
    ValueError
        If the table is malformed or ambiguous.
    """
    options = Options.check(
        like,
        time=time,
        service=service,
        metric=metric,
        value=value,
        replica=replica,
        pattern=_check_pattern(pattern),
        counters=counters,
        merge=merge,
        duplicates=duplicates,
        step=step,
        timezone=timezone,
        dayfirst=dayfirst,
        time_format=time_format,
        decimal=decimal,
    )
    already_rates = frame.attrs.get("reading", {}).get("options", {}).get("counters", [])
    time_column, frame = split_off_time(frame, options)
    times, frame = _within(read_times(time_column, options), frame, start, end)
    refuse_strays(times, frame.index, (start is None, end is None))
    table = find_series(frame, options)
    series = collect_samples(table, times, options)
    units = _rescaled_units(series, options)

    stamps = times.stamps
    if times.repeat is not None:
        certain = times.stamps[times.repeat == 0]
        stamps = np.concatenate([certain, *(samples.stamps for samples in series)])
    grid = Grid.find(series, stamps, options)
    counters = list(dict.fromkeys(find_counters(series, options, already_rates) + already_rates))
    wide = fill(series, grid, stamps, set(counters) - set(already_rates), options)
    wide.index = times.label(wide.index)
    # Plain data, so that it survives in Parquet and in a saved model. pandas copies attrs at
    # every operation, which for one string is free.
    wide.attrs["reading"] = {
        "options": options.settled(
            step=grid.step / SECOND if grid.step > 1 else None,
            counters=counters,
            dayfirst=options.dayfirst if times.dayfirst is None else times.dayfirst,
            decimal=table.decimal,
        ),
        "phase": grid.phase,
        "zone": times.zone,
        "units": units,
        "n_replicas": len(series),
        "services": "\n".join(wide.columns.unique("service")),
        "metrics": "\n".join(wide.columns.unique("metric")),
    }
    return wide


def _check_pattern(pattern: str | None) -> str | None:
    try:
        if pattern is None or "service" in re.compile(pattern).groupindex:
            return pattern
    except re.error as error:
        raise ValueError(f"`pattern` is not a regular expression: {error}.") from None
    raise ValueError("`pattern` needs the group (?P<service>...).")


def _within(times: Times, frame: pd.DataFrame, start: Any, end: Any) -> tuple[Times, pd.DataFrame]:
    if start is None and end is None:
        return times, frame
    first, last = span = times.stamps.min(), times.stamps.max()
    kept = times.stamps >= (first if start is None else times.stamp(start))
    kept &= times.stamps <= (last if end is None else times.stamp(end))
    if not kept.any():
        raise ValueError(
            "No row lies between `start` and `end`: the table runs from {} to {}.".format(
                *times.label(span)
            )
        )
    repeat = None if times.repeat is None else times.repeat[kept]
    return replace(times, stamps=times.stamps[kept], repeat=repeat), frame[kept]


def _rescaled_units(series: list[Samples], options: Options) -> dict[str, bool]:
    """For each metric, whether its cells had such units. A bare 12 may be in seconds or in ms."""
    units: dict[str, bool] = defaultdict(bool)
    for samples in series:
        if samples.values.any():
            units[samples.name.metric] |= samples.unit in RESCALED
    for metric, had_units in options.earlier.get("units", {}).items():
        if units.get(metric, had_units) != had_units:
            raise ValueError(
                f"Only one of this table and the training data has units in the cells of "
                f"{metric!r}, so their scales may differ. Export both in the same way."
            )
    return dict(units)

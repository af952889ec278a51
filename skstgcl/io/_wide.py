"""Any table of metrics to the detector's wide frame."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from skstgcl.io import _zabbix
from skstgcl.io._counters import find_counters, rates
from skstgcl.io._grid import fill, find_grid
from skstgcl.io._limits import check_series
from skstgcl.io._long import AGE
from skstgcl.io._options import Options
from skstgcl.io._samples import Samples, collect
from skstgcl.io._strays import refuse_strays
from skstgcl.io._table import find_series, split_off_time
from skstgcl.io._times import SECOND, Times, distinct, read_times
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
    """Turn a long or wide table, of numbers or text, into the frame that the detector takes.

    That has floats in (service, metric) columns, on a sorted ``DatetimeIndex``. Samples are aligned
    to one grid without looking ahead, counters become rates per second, and replicas are merged.

    The manual's page "Files and Prometheus" describes each option. ``like`` takes them all from an
    earlier result, or its ``attrs["reading"]``, with its grid, counters and spelling of names. A
    table that is malformed or ambiguous is a ``ValueError`` that names the option which settles it.
    """
    options = Options(**{k: v for k, v in locals().items() if k not in ("frame", "start", "end")})
    already_rates = frame.attrs.get("reading", {}).get("options", {}).get("counters", [])
    check_series(frame.shape[1] - 1)
    frame = _zabbix.settle(frame, options) if _zabbix.is_table(frame.columns) else frame
    time_column, frame = split_off_time(frame, options)
    times, frame = _within(read_times(time_column, options), frame, start, end)
    ages = frame.pop(AGE).to_numpy() if AGE in frame else np.zeros(len(frame), np.int64)
    parts, spare, decimal = find_series(frame, options)
    series = list(collect(parts, spare, times, options))
    refuse_strays(series, stamps := distinct(times.stamps), times, frame.index, (start, end))
    if times.repeat is not None:
        stamps = distinct(np.hstack([times.stamps[times.repeat == 0], *(s.stamps for s in series)]))
    units, grid = _units(series, options), find_grid(series, stamps, options)
    counters = find_counters(series, options, frame.attrs.get("stored_names", {}), already_rates)
    counting = set(counters) - set(already_rates)
    series = [rates(s, ages, grid) if s.name.quantity in counting else s for s in series]
    n_samples = sum(len(part.rows) for pieces in parts.values() for part in pieces)
    wide = fill(series, grid, stamps, n_samples, options)
    wide.index = times.label(wide.index)
    step = grid.step / SECOND if grid.step > 1 else None
    found = {"step": step, "counters": counters, "dayfirst": times.dayfirst, "decimal": decimal}
    found = {name: value for name, value in found.items() if value is not None}
    # Plain data, for Parquet and saved models. Names are one string, as pandas copies attrs often.
    wide.attrs["reading"] = {
        "options": options.earlier["options"] | options.given | found,
        "phase": grid.phase,
        "zone": times.zone,
        "units": {metric: bool(names & RESCALED) for metric, names in units.items()},
        "unit_names": {metric: sorted(names) for metric, names in units.items() if names},
        "n_replicas": len(series),
        "services": "\n".join(wide.columns.unique("service")),
        "metrics": "\n".join(wide.columns.unique("metric")),
    }
    return wide


def _within(times: Times, frame: pd.DataFrame, start: Any, end: Any) -> tuple[Times, pd.DataFrame]:
    if start is None and end is None:
        return times, frame
    index, kept = times.label(times.stamps), np.ones(len(frame), bool)
    for bound, is_inside in [(start, np.greater_equal), (end, np.less_equal)]:
        if bound is not None:
            if (bound := pd.Timestamp(bound)).tz and times.zone is None:
                raise ValueError(f"{bound} has a zone, but the table's times have none. Omit it.")
            kept &= is_inside(index, bound if bound.tz else bound.tz_localize(times.zone))
    if not kept.any():
        span = f"the table runs from {index.min()} to {index.max()}"
        raise ValueError(f"No row lies between `start` and `end`: {span}.")
    repeat = None if times.repeat is None else times.repeat[kept]
    return times._replace(stamps=times.stamps[kept], repeat=repeat), frame[kept]


def _units(series: list[Samples], options: Options) -> dict[str, set[str]]:
    """Each metric's units, which must be the earlier ones. A bare 12 may be in seconds or ms."""
    units = defaultdict[str, set[str]](set)
    for samples in (samples for samples in series if samples.values.any()):
        units[samples.name.metric] |= {samples.unit} - {""}
    rescaled, earlier = options.earlier.get("units", {}), options.earlier.get("unit_names", {})
    for metric, names in units.items():
        is_rescaled, is_new = bool(names & RESCALED), not names.issubset(earlier.get(metric, names))
        if is_new or rescaled.get(metric, is_rescaled) != is_rescaled:
            raise ValueError(
                f"The units in the cells of {metric!r}, {sorted(names) or 'none'}, are not those "
                "of the training data, so their scales may differ. Export both in the same way."
            )
    return units

"""What was read, for a check by eye before the fit."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from skstgcl._validation.kinds import kind_of, metric_of

_MOST_LISTED = 6


def summarize(frame: pd.DataFrame, metric_kinds: Any) -> str:
    reading, index = frame.attrs["reading"], frame.index
    step, counters = reading["options"].get("step"), reading["options"]["counters"]
    n_absent = round((index[-1] - index[0]).total_seconds() / step) + 1 - len(index) if step else 0
    is_missing = frame.isna()
    is_constant = frame.min() == frame.max()
    only_rises = [column.dropna().is_monotonic_increasing for _, column in frame.items()]
    rising = frame.columns[frame.diff().gt(0).mean().gt(0.5).to_numpy() & only_rises]
    n_replicas = reading["n_replicas"]
    lines = {
        "rows": f"{len(index):,}, from {index[0]} to {index[-1]} ({reading['zone'] or 'no zone'})",
        "step": step and f"{step:g} s" + f"; {n_absent:,} steps have no row" * bool(n_absent),
        "services": _listed(frame.columns.unique("service")),
        "metrics": _listed(frame.columns.unique("metric")),
        "kinds": ("\n" + " " * 10).join(_kinds(frame, metric_kinds)),
        "series": f"{frame.shape[1]:,}"
        + f", merged from {n_replicas:,} of replicas" * (n_replicas > frame.shape[1]),
        "counters": counters and f"{_listed(counters)}, read as rates per second",
        "missing": f"{is_missing.to_numpy().mean():.1%} of the cells",
        "empty": _listed(frame.columns[is_missing.all()]),
        "constant": _listed(frame.columns[is_constant]),
        "rising": len(rising) and f"{_listed(rising)}; name any counter in --counters",
    }
    return "\n".join(f"{name:<10}{text}" for name, text in lines.items() if text)


def _kinds(frame: pd.DataFrame, metric_kinds: Any) -> list[str]:
    overrides = {} if metric_kinds == "auto" else metric_kinds
    by_kind: dict[str, list[str]] = {}
    for metric in dict.fromkeys(map(metric_of, frame.columns)):
        by_kind.setdefault(kind_of(metric, overrides), []).append(str(metric))
    return [f"{kind}: {_listed(metrics)}" for kind, metrics in sorted(by_kind.items())]


def _listed(names: Sequence[str | tuple[str, str]]) -> str:
    shown = [name if isinstance(name, str) else " ".join(name) for name in names[:_MOST_LISTED]]
    more = ", ..." * (len(names) > _MOST_LISTED)
    return f"{len(names):,} ({', '.join(shown)}{more})" if shown else "none"

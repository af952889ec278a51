"""Services such as ``api`` and ``API``, which Prometheus tells apart and a table would not."""

from collections import Counter
from collections.abc import Collection

import pandas as pd

from skstgcl.io._names import clean, joined, one_spelling
from skstgcl.io._prometheus import Found, Span


def exact_table(span: Span, found: dict[str, Found], known: Collection[str]) -> pd.DataFrame:
    """Spellings stay apart if one query gives several, or if several are ``known``."""
    names = {
        query: [joined(clean(labels.get(key, "")) for key in span.service) for labels, _ in series]
        for query, (_, series) in found.items()
    }
    marks = _marks([set(known), *map(set, names.values())])
    if not marks:
        return span.table(found)
    marked = {}
    for query, (stored_name, series) in found.items():
        renamed = [
            (labels | dict.fromkeys(span.service, "") | {span.service[-1]: marks[name]}, samples)
            if name in marks
            else (labels, samples)
            for name, (labels, samples) in zip(names[query], series, strict=True)
        ]
        marked[query] = Found(stored_name, renamed)
    table = span.table(marked).rename(columns={mark: n for n, mark in marks.items()}, level=0)
    table.attrs["reading"]["services"] = "\n".join(table.columns.unique("service"))
    return table


def are_distinct(names: set[str]) -> bool:
    return not _marks([names])


def _marks(groups: list[set[str]]) -> dict[str, str]:
    """For each name that would be taken for another of its group, one that cannot be."""
    if not (names := tuple(sorted(set[str]().union(*groups)))):
        return {}
    merged = dict(zip(names, one_spelling(names, [1] * len(names), []), strict=True))
    counts = (Counter(merged[name] for name in group) for group in groups)
    clashing = {name for count in counts for name, n in count.items() if n > 1}
    return {name: f"{name} #{n}" for n, name in enumerate(names) if merged[name] in clashing}

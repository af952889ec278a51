"""The types to parse a clean file's columns as. Text is always right, but slower."""

import pyarrow as pa

from skstgcl.io._cells import CODED, cast
from skstgcl.io._numbers import MISSING
from skstgcl.io._options import Options
from skstgcl.io._roles import Roles, time_columns, value_columns

_TIME_KINDS = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]
_TIME_KINDS.append(pa.int64())


def column_kinds(names: list[str], rows: list[list[str]], options: Options) -> list[pa.DataType]:
    """``rows`` are the file's first. A column has a type only where its text decides nothing."""
    rows = [row for row in rows if len(row) == len(names)]
    labels = Roles.find(names, options, lambda _: True).labels
    times = time_columns(names, options.time)

    def fits(position: int, kind: pa.DataType) -> bool:
        cells = [row[position] for row in rows if row[position].lower() not in MISSING]
        return cast(pa.array(cells, pa.string()), kind) is not None

    kinds = [CODED if name in labels else pa.string() for name in names]
    if len(times) != 1 or not rows:
        return kinds
    time = names.index(times[0])
    if not options.time_format:
        kinds[time] = next((kind for kind in _TIME_KINDS if fits(time, kind)), pa.string())
    # All or none: one column's decimal comma changes what 1.234 means in the others.
    values = set(value_columns(names, options) if labels else names) - {*labels, *times}
    measured = [position for position, name in enumerate(names) if name in values]
    if values and labels:  # the other columns are labels too, unless they are ids or remarks
        for position, cells in enumerate(zip(*rows, strict=True)):
            if names[position] not in {*values, *times} and len(set(cells)) <= len(cells) / 2:
                kinds[position] = CODED
    if options.decimal != "," and all(fits(position, pa.float64()) for position in measured):
        for position in measured:
            kinds[position] = pa.float64()
    return kinds

"""The long table in which every reader of series ends: their labels, a time and a value."""

from typing import Any

import numpy as np
import pandas as pd

from skstgcl.io._limits import check_labels, check_series
from skstgcl.io._times import epoch_stamps

TIME, VALUE = "__time__", "__value__"  # no label has these names
COLUMNS: dict[str, Any] = {"time": TIME, "value": VALUE}
AGE = "__age__"  # the column of microseconds from a sample's scrape to its time in the table

Series = tuple[dict[str, str], np.ndarray]
"""Labels, and a row for each sample: epoch milliseconds, the value, and perhaps the age in ms."""


def check_lengths(times: Any, values: Any, owner: object) -> None:
    if len(times) != len(values):
        counts = f"{len(times):,} times, but {len(values):,} values"
        raise ValueError(f"The series {str(owner)[:200]} has {counts}. Export it again.")


def paired(times: Any, values: Any, owner: object) -> np.ndarray:
    """The samples of a series that lists its epoch times apart from its values."""
    check_lengths(times, values, owner)
    try:
        times, values = (np.array(each, float).reshape(len(each)) for each in (times, values))
    except ValueError as error:
        flaw = f"a time or value that is not a number: {str(error)[:100]}"
        raise ValueError(f"The series {str(owner)[:200]} has {flaw}.") from None
    return np.column_stack([epoch_stamps(times) / 1000, values])


def label_table(labels: list[dict], owners: np.ndarray) -> pd.DataFrame:
    """A row for each of ``owners``, which are places in ``labels``."""
    check_labels(len({label for each in labels for label in each}))
    return pd.DataFrame(labels).astype("category").take(owners).reset_index(drop=True)


def stack(series: list[Series]) -> pd.DataFrame:
    if not any(len(samples) for _, samples in series):
        raise ValueError("The export holds no samples. Check the query and its time range.")
    # A series may come in any number of pieces.
    numbers: dict[tuple, int] = {}
    pieces = [numbers.setdefault(tuple(labels.items()), len(numbers)) for labels, _ in series]
    check_series(len(numbers))
    owners = np.repeat(pieces, [len(samples) for _, samples in series])
    times, values, *ages = np.concatenate([samples for _, samples in series]).T
    if not (is_time := np.abs(times) < 9e12).all():  # up to the year 2250
        labels = dict([*numbers][owners[is_time.argmin()]])
        raise ValueError(f"The series {str(labels)[:200]} has a time that is missing or too large.")
    table = label_table([*map(dict, numbers)], owners)
    table[TIME] = pd.to_datetime(np.rint(times).astype(np.int64), unit="ms", utc=True)
    table[VALUE] = values
    return table.assign(**{AGE: ages[0].astype(np.int64) * 1000}) if ages else table

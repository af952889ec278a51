"""Long files, whose flaws may lie far below the rows that show their form."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from skstgcl.io import read_metrics, to_wide

START = pd.Timestamp("2026-01-15")


@pytest.fixture(scope="module")
def long():
    rng = np.random.default_rng(0)
    levels = [
        [f"{number:03}" for number in range(300)],
        ["cpu", "rss"],
        pd.date_range(START, periods=30, freq="min", unit="us"),
    ]
    index = pd.MultiIndex.from_product(levels, names=["service", "metric", "time"])
    table = pd.DataFrame({"value": rng.integers(1, 9999, len(index)) / 8}, index).reset_index()
    return table[rng.random(len(table)) > 0.01].reset_index(drop=True)


def saved(table, folder, **dialect):
    table.to_csv(folder / "long.csv", index=False, **dialect)
    return folder / "long.csv"


def with_last(table, column, cell):
    table = table.astype({column: str})
    table.loc[table.index[-1], column] = cell(table[column].iloc[-1])
    return table


CHANGES = {
    "clean": lambda t: t,
    "shuffled": lambda t: t.sample(frac=1, random_state=0),
    "labels last": lambda t: t[["value", "time", "metric", "service"]].assign(region="eu"),
    "nanoseconds": lambda t: t.assign(time=t.time.astype(str) + ".000000000"),
    "late nanoseconds": lambda t: with_last(t, "time", "{}.000000000".format),
    "late time in another form": lambda t: with_last(t, "time", lambda x: f"15.01.2026 {x[11:]}"),
    "late digit groups": lambda t: with_last(t, "value", lambda x: f"{float(x):,.3f}"),
    "late capitals": lambda t: with_last(t, "metric", str.upper),
    "late repeated header": lambda t: pd.concat([t, pd.DataFrame([t.columns], columns=t.columns)]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_long_files_equal_a_pivot(long, tmp_path, change):
    expected = long.pivot(index="time", columns=["service", "metric"], values="value")
    frame = read_metrics(saved(CHANGES[change](long), tmp_path))
    assert_frame_equal(frame, expected, check_like=True, check_freq=False, check_exact=True)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("value", "oops", "'oops' in column 'value', line {line} is not a number"),
        ("value", "3 ms", "mixes units: none in line \\d+, and 'ms' in line {line}"),
        ("time", "soon", "'soon' in column 'time', line {line} is not a date"),
        ("time", "2062-01-15", "in line {line} is 13,"),
        ("service", "", "is empty in line {line}"),
    ],
)
def test_a_late_flaw_is_named_with_its_line(long, tmp_path, column, cell, message):
    with pytest.raises(ValueError, match=message.format(line=len(long) + 1)):
        read_metrics(saved(with_last(long, column, lambda _: cell), tmp_path))


def test_a_late_decimal_comma_settles_the_points_above_it(tmp_path):
    table = pd.DataFrame({"time": pd.date_range(START, periods=200, freq="min")})
    table = with_last(table.assign(rps="1.234", load="7"), "load", lambda _: "0,5")
    assert read_metrics(saved(table, tmp_path, sep=";")).iloc[-1].tolist() == [1234, 0.5]
    path = saved(table[:-1], tmp_path, sep=";")
    assert read_metrics(path, decimal=",").iloc[-1].tolist() == [1234, 7]


CELLS = ["", "null", "NaN", "-inf", "true", " 2 ", "1e3", "+4", "1,5", "1,234", "2 s", "5%", "x"]


def outcome(read, source):
    try:
        return read(source).to_csv()
    except ValueError as error:
        return str(error)


@pytest.mark.filterwarnings("ignore:These columns")
@given(st.dictionaries(st.integers(0, 59), st.sampled_from(CELLS), max_size=3), st.booleans())
def test_a_file_is_read_as_its_table_of_text(tmp_path_factory, odd_cells, is_long):
    cells = [odd_cells.get(position, f"{position}.250") for position in range(60)]
    times = pd.date_range(START, periods=30, freq="min").astype(str)
    table = pd.DataFrame({"time": times, "api": cells[:30], "db": cells[30:]})
    table = table.melt("time", var_name="service") if is_long else table
    table.index = pd.RangeIndex(2, len(table) + 2, name="line")
    path = saved(table, tmp_path_factory.getbasetemp())
    assert outcome(read_metrics, path) == outcome(to_wide, table)


def test_the_grid_does_not_depend_on_the_order_of_the_rows():
    """Prometheus scrapes each target at its own second."""
    times = pd.date_range(START, periods=1000, freq="min")
    table = pd.concat(
        pd.DataFrame({"time": times + pd.Timedelta(seconds=second), "service": name, "value": 1.0})
        for name, second in [("api", 17), ("db", 41)]
    )
    frame = to_wide(table)
    assert (frame.index.second == 0).all()
    assert_frame_equal(to_wide(table[::-1]), frame, check_like=True)

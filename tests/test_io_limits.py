"""Input past a limit is refused before it costs much, and times far from the rest are named."""

import gzip
import json
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from exports import CLEAN, LONG, assert_same, text

from skstgcl.io import _files, to_wide

EPOCH = 1_768_471_200


def one_row(names):
    return text(pd.DataFrame(1, [0], ["time", *names]).assign(time=EPOCH))


def series(labels):
    return json.dumps([{"metric": each, "values": [[EPOCH, "1"]]} for each in labels])


TOO_LARGE = {
    "nested lists": (lambda: "[" * 500_000, "nested too deeply"),
    "nested objects": (lambda: '{"a":' * 500_000, "nested too deeply"),
    "columns": (lambda: f"time{',a' * 50_001}\n{EPOCH}{',1' * 50_001}", "limit of 50,000"),
    "series": (
        lambda: "time,service,value\n" + "".join(f"{EPOCH},s{n},1\n" for n in range(100_001)),
        "100,001 series pass the limit",
    ),
    "labels": (lambda: series({"job": "a", f"l{n}": "x"} for n in range(600)), "limit of 500"),
    "legend": (lambda: one_row(["cpu{" + "a" * 120_000 + "=}"]), "limit of 10,000"),
    "header cell": (lambda: one_row(["a" * 200_000]), "A name is too long"),
    "target": (lambda: f"{'a.' * 6000},2026-01-15 10:00:00,1", "limit of 10,000"),
    "long number": (lambda: f"time,a\n{EPOCH},1\n{EPOCH},{'1' * 120_000}x1", "is not a number"),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_input_past_a_limit(read, case):
    content, message = TOO_LARGE[case]
    with pytest.raises(ValueError, match=message):
        read(content())


def counts(seconds):
    times = {"Timestamps": [EPOCH + second for second in seconds], "Values": [1] * len(seconds)}
    return json.dumps({"MetricDataResults": [{"Id": "errors", "Label": "Errors"} | times]})


@pytest.mark.parametrize(
    "content",
    [
        "time,service,value\n" + "".join(f"{EPOCH + 60 * n},s{n},1\n" for n in range(4600)),
        counts([1, *range(0, 86_400 * 300, 86_000)]),
    ],
    ids=["a series for each row", "zeros of a count"],
)
def test_a_sparse_file_is_refused_before_its_cells_are_made(read, content):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="limit of 100 cells for each sample"):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_packed_files_may_not_grow_without_bound(read, monkeypatch):
    monkeypatch.setattr(_files, "FREE_BYTES", 1000)
    monkeypatch.setattr(_files, "FREE_CELLS", 1000)
    with pytest.raises(ValueError, match="unpack it first"):
        read(gzip.compress(b"time,a\n" + b"2026-01-15,1\n" * 500_000))
    with pytest.raises(ValueError, match="1,000,000 cells"):
        read(pd.DataFrame({"time": np.full(500_000, EPOCH), "a": 1}).to_parquet())
    assert_same(read(gzip.compress(text(LONG).encode())), CLEAN)
    assert_same(read(LONG.to_parquet()), CLEAN)


def test_columns_that_are_parsed_together_keep_their_own_units_and_flaws(read):
    cells = {f"s{n}": [f"{n}{unit}", "null"] for n, unit in enumerate(["", " s", " kB"] * 400)}
    table = pd.DataFrame({"time": [EPOCH, EPOCH + 60]} | cells)
    assert read(text(table)).iloc[0].tolist() == [n * (1000 if n % 3 else 1) for n in range(1200)]
    with pytest.raises(ValueError, match="'x' in column 's700', line 3"):
        read(text(table.assign(s700=["1", "x"])))


def test_sparse_replicas_are_merged_as_a_groupby_would():
    rng = np.random.default_rng(0)
    minutes = [np.unique([*(rng.integers(290) + np.arange(9)), 0, 299]) for _ in range(40)]
    table = pd.concat(
        pd.DataFrame({"time": EPOCH + 60 * own, "service": "api", "pod": pod})
        for pod, own in enumerate(minutes)
    )
    table["value"] = rng.normal(size=len(table))
    for merge in ("mean", "sum", "max"):
        expected = table.groupby("time").value.agg(merge)
        np.testing.assert_allclose(to_wide(table, merge=merge).iloc[:, 0], expected)


def recording(service, year, n_rows):
    times = pd.date_range(f"{year}-01-15", periods=n_rows, freq="min")
    return pd.DataFrame({"time": times, "service": service, "value": 1.0})


@pytest.mark.parametrize("n_rows", [2, 50, 400])
@pytest.mark.parametrize(("years", "option"), [([2019], "start"), ([2033, 2040], "end")])
def test_series_years_from_the_others_are_named(n_rows, years, option):
    wrong = [recording(f"off{year}", year, n_rows) for year in years]
    table = pd.concat([*(recording(name, 2026, 50) for name in "abc"), *wrong], ignore_index=True)
    with pytest.raises(ValueError, match=f"clock of 'off{years[0]} value'") as error:
        to_wide(table)
    leave_out, keep = re.findall(f"`{option}='(.+?)'`", str(error.value))
    assert to_wide(table, **{option: leave_out}).shape == (50, 3)
    assert to_wide(table, **{option: keep}).count().sum() == len(table)


def test_a_long_pause_of_all_series_is_no_stray():
    table = pd.concat(recording(name, year, 20) for name in "ab" for year in (2024, 2026))
    assert to_wide(table).shape == (40, 2)

"""The exports of CloudWatch, Graphite, VictoriaMetrics and Zabbix."""

import ast
import csv
import gzip
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from exports import CLEAN, assert_same
from hypothesis import given
from hypothesis import strategies as st

from skstgcl.cli import main
from skstgcl.io import read_metrics, to_wide

pytestmark = pytest.mark.filterwarnings("error")

START = pd.Timestamp("2026-01-15 10:00Z")
EPOCH = int(START.timestamp())
UTC = CLEAN.tz_localize("UTC")


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def rows(table, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(table)
    return text.getvalue()


def points(column):
    return [(time, None if np.isnan(value) else value) for time, value in column.items()]


def as_cloudwatch(frame):
    """A page for each time, newest first."""
    pages = [
        [
            {
                "Id": "search",
                "Label": " ".join(name),
                "Timestamps": [time.isoformat()] * (value == value),
                "Values": [value] * (value == value),
                "StatusCode": "Complete" if time == frame.index[0] else "PartialData",
            }
            for name, value in row.items()
        ]
        for time, row in frame[::-1].iterrows()
    ]
    return "\n".join(json.dumps({"MetricDataResults": page}, indent=4) for page in pages)


def as_graphite_json(frame):
    return json.dumps(
        [
            {"datapoints": [[x, t.timestamp()] for t, x in points(c)], "target": f"shop.{s}.{m}"}
            for (s, m), c in frame.items()
        ]
    )


def as_graphite_csv(frame, **dialect):
    table = [
        (f"shop.{service}.{metric}", f"{time:%Y-%m-%d %H:%M:%S}", value)
        for (service, metric), column in frame.items()
        for time, value in points(column)
    ]
    return rows(table, **dialect)


def as_victoria(frame):
    return lines(
        {
            "metric": {"__name__": metric, "job": service, "instance": "a:9100"},
            "values": [value for _, value in piece],
            "timestamps": [time.value // 10**6 for time, _ in piece],
        }
        for (service, metric), column in frame.items()
        for piece in (points(column)[2:], points(column)[:2])
    )


def zabbix_values(frame):
    return [
        {"host": service, "name": metric, "itemid": 100 + item, "clock": int(time.timestamp())}
        | {"ns": 1000 * time.minute, "value": value}
        for item, ((service, metric), column) in enumerate(frame.items())
        for time, value in column.dropna().items()
    ]


def as_zabbix_lines(frame):
    return lines(
        each | {"host": {"host": each["host"], "name": "Shown"}, "groups": ["Shop"], "type": 0}
        for each in zabbix_values(frame)
    )


def as_zabbix_csv(frame):
    return pd.DataFrame(zabbix_values(frame)).to_csv(index=False)


WRITERS = [
    as_cloudwatch,
    as_graphite_json,
    as_graphite_csv,
    as_victoria,
    as_zabbix_lines,
    as_zabbix_csv,
]
SAVED = {
    "clean": str.encode,
    "Windows": lambda text: re.sub("\r?\n", "\r\n", text).encode("utf-8-sig"),
    "PowerShell": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "twice": lambda text: (text + "\n\n" + text).encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("write", WRITERS)
def test_exports_give_the_frame_that_they_hold(read, write, saved):
    expected = CLEAN if write is as_graphite_csv else UTC
    assert_same(read(SAVED[saved](write(UTC)), name="export"), expected)


@given(st.sampled_from(WRITERS), st.integers(0, 2**32 - 1), st.integers(2, 4), st.integers(1, 3))
def test_any_frame_comes_back(tmp_path_factory, write, seed, n_services, n_metrics):
    rng = np.random.default_rng(seed)
    names = [[f"s{n}" for n in range(n_services)], [f"m{n}" for n in range(n_metrics)]]
    columns = pd.MultiIndex.from_product(names, names=["service", "metric"])
    index = pd.date_range(START, periods=9, freq=rng.choice(["10s", "1min", "1h"]), name="time")
    frame = pd.DataFrame(rng.normal(0, 1e4, (9, len(columns))), index, columns)
    frame.iloc[rng.integers(9), 0] = np.nan
    path = tmp_path_factory.getbasetemp() / "export"
    path.write_text(write(frame))
    assert_same(read_metrics(path, timezone="UTC"), frame)


@pytest.mark.parametrize("write", WRITERS)
def test_a_later_file_with_one_series_keeps_its_name(read, write):
    frame = UTC.rename(columns={"cpu": "a", "memory": "b"})
    later = frame[[("café", "a")]][-1:]
    assert_same(read(write(later), like=read(write(frame), timezone="UTC")), later)


def test_the_command_line_gives_the_advice_as_a_flag(tmp_path, capsys):
    path = tmp_path / "export.jsonl"
    path.write_text(as_victoria(UTC).replace('"job"', '"team"').replace('"instance"', '"zone"'))
    assert main(["fit", str(path), "-o", str(tmp_path / "model.joblib")]) == 1
    assert re.search("names a service.*'team'.* --service ", capsys.readouterr().err)


def result(label, values, query="q", status="Complete"):
    """``values`` by minute."""
    values = values if isinstance(values, dict) else dict(enumerate(values))
    times = [(START + pd.Timedelta(minutes=minute)).isoformat() for minute in values]
    samples = {"Timestamps": times, "Values": [*values.values()]}
    return {"Id": query, "Label": label, **samples, "StatusCode": status}


def page(*results, **more):
    return json.dumps({"MetricDataResults": results, "Messages": []} | more)


def firsts(frame):
    return frame.iloc[0].to_dict()


@pytest.mark.parametrize(
    "expected",
    [
        {
            ("prod api Latency", "q"): ("api", "Latency"),
            ("prod db Latency", "q"): ("db", "Latency"),
        },
        {("app/web/1f RequestCount", "a"): ("app/web/1f", "RequestCount")},
        {("i-01", "q"): ("i-01", "value"), ("i-02", "q"): ("i-02", "value")},
        {("api", "cpu"): ("api", "cpu"), ("db", "cpu"): ("db", "cpu"), ("db", "io"): ("db", "io")},
        {("Errors", "api"): ("api", "Errors"), ("Errors", "db"): ("db", "Errors")},
        {("Errors", "a"): ("cloudwatch", "Errors"), ("Duration", "b"): ("cloudwatch", "Duration")},
        {("api Latency", q): ("api", f"Latency/{q}") for q in ("p50", "p99")},
        {(f"{s} Duration p99", "q"): (s, "Duration p99") for s in ("api", "db")},
        {("request-router Errors", "q"): ("request-router", "Errors")},
    ],
)
def test_cloudwatch_labels(read, expected):
    results = [result(label, [n], query) for n, (label, query) in enumerate(expected)]
    frame = read(page(*results))
    assert firsts(frame) == {name: n for n, name in enumerate(expected.values())}
    assert [*read(page(results[-1]), like=frame)] == [*expected.values()][-1:]


def test_cloudwatch_labels_by_option(read):
    content = page(result("CPU of api", [1], "a"), result("CPU of db", [2], "b"))
    assert [*read(content, pattern="(?P<metric>.+) of (?P<service>.+)")] == [
        ("api", "CPU"),
        ("db", "CPU"),
    ]
    assert [*read(content, service="Id")] == [("a", "CPU of api"), ("b", "CPU of db")]
    assert [*read(content, service="Label", metric="Id")][1] == ("CPU of db", "b")


@pytest.mark.parametrize(
    ("metric", "absent"),
    [
        *((name, 0) for name in ["HTTPCode_Target_5XX_Count", "RequestCount", "Invocations"]),
        *((name, 0) for name in ["5XXError", "Throttles", "NumberOfMessagesSent", "Errors Sum"]),
        *((name, 0) for name in ["RequestCountPerTarget", "TargetConnectionErrorCount"]),
        *((name, np.nan) for name in ["TargetResponseTime", "HealthyHostCount", "5xxErrorRate"]),
        *((name, np.nan) for name in ["RunningTaskCount", "Errors Average", "CPUUtilization"]),
    ],
)
def test_only_counts_are_zero_where_they_are_left_out(read, metric, absent):
    frame = read(page(result("api Latency", [5] * 6), result(f"db {metric}", {1: 3, 4: 7})))
    np.testing.assert_array_equal(frame["db", metric], [absent, 3, absent, absent, 7, absent])


@given(st.lists(st.sampled_from([0, 0, 0, 1, 9]), min_size=12, max_size=40))
def test_counts_come_back_with_their_zeros(tmp_path_factory, counts):
    counts = [2, 1, *counts, 4]
    path = tmp_path_factory.getbasetemp() / "counts.json"
    sent = {5 * at: count for at, count in enumerate(counts) if count}
    path.write_text(page(result("api RequestCount", sent), result("db Errors", {})))
    frame = read_metrics(path)
    assert frame["api", "RequestCount"].tolist() == counts
    assert frame["db", "Errors"].tolist() == [0] * len(counts)


def test_a_count_with_a_longer_period_gets_no_zeros_within_it(read):
    for n_rows in (15, 60):
        gauges = [result(f"{name} Latency", [1] * n_rows) for name in ("a", "b")]
        count = result("a Invocations", dict.fromkeys(range(0, n_rows, 5), 7))
        assert read(page(*gauges, count))["a", "Invocations"].min() == 7


def test_a_hole_between_two_exports_gets_no_zeros(read):
    pages = [page(result("a Errors", {day: 1, day + 1: 1, day + 3: 1})) for day in (0, 9000)]
    assert read("".join(pages))["a", "Errors"].tolist() == [1, 1, 0, 1] * 2


def test_the_training_step_places_the_zeros_of_a_later_file(read):
    history = read(page(result("a Errors", [1, 2, 3])))
    later = read(page(result("a Errors", {10: 1, 13: 2})), like=history)
    assert later["a", "Errors"].tolist() == [1, 0, 0, 2]


def test_a_rising_count_is_no_counter(read):
    frame = read(page(result("a HTTPCode_ELB_5XX_Count", range(1, 20))))
    assert frame.iloc[:, 0].tolist() == [*range(1, 20)]


@pytest.mark.parametrize("status", ["PartialData", "InternalError", "Forbidden"])
def test_an_incomplete_result_is_named_and_gets_no_zeros_past_its_ends(read, status):
    content = page(result("a Latency", [1] * 5), result("a Errors", {2: 1, 4: 1}, status=status))
    with pytest.warns(UserWarning, match=f"'a Errors' came as {status}"):
        np.testing.assert_array_equal(read(content)["a", "Errors"], [np.nan, np.nan, 1, 0, 1])


def test_cloudwatch_remarks_are_passed_on(read):
    messages = [{"Code": "MaxMetricsExceeded", "Value": "Too many metrics"}]
    with pytest.warns(UserWarning, match="Too many metrics"):
        read(page(result("a Latency", [1]), Messages=messages))
    with pytest.warns(UserWarning, match="further pages are missing"):
        read(page(result("a Latency", [1]), NextToken="abc"))


def statistics(label, unit, by_minute):
    datapoints = [{"Timestamp": EPOCH + 60 * m, **x, "Unit": unit} for m, x in by_minute.items()]
    return json.dumps({"Label": label, "Datapoints": datapoints})


def test_cloudwatch_statistics(read):
    times = {m: {"Average": m, "ExtendedStatistics": {"p99": 9 * m}} for m in (3, 0, 1)}
    sums = {m: {"Sum": 5} for m in (0, 3)}
    frame = read(statistics("Latency", "Seconds", times) + statistics("Orders", "Count", sums))
    expected = {"Latency/Average": [0, 1, None, 3], "Latency/p99": [0, 9, None, 27]}
    expected = pd.DataFrame(expected | {"Orders": [5, 0, 0, 5]}, dtype=float)
    pd.testing.assert_frame_equal(
        frame["cloudwatch"].reset_index(drop=True), expected, check_names=False
    )
    assert frame.index[0] == START


def targets(names):
    return rows((name, "2026-01-15 10:00:00", number) for number, name in enumerate(names))


def targets_as_json(names):
    return json.dumps([{"target": t, "datapoints": [[n, EPOCH]]} for n, t in enumerate(names)])


@pytest.mark.parametrize("write", [targets, targets_as_json])
@pytest.mark.parametrize(
    "expected",
    [
        {"shop.api.latency": ("api", "latency")},
        {"api.cpu": ("api", "cpu"), "api.errors": ("api", "errors")},
        {"api": ("api", "value"), "db": ("db", "value")},
        {f"s.{s}.cpu.{m}": (s, f"cpu.{m}") for s in ("a", "b") for m in ("user", "idle")},
        {"s.a.x": ("a", "x"), "s.b.x": ("b", "x"), "s.a.nginx.open": ("a", "nginx.open")},
        {"scale(s.a.x,0.5)": ("a", "x/scale"), "s.b.x": ("b", "x")},
        {"disk.used;dc=eu;server=a": ("a", "disk.used"), "s.b.cpu": ("b", "cpu")},
        {f"scale(a.cpu,{n})": ("a", f"cpu/scale(,{n})") for n in (2, 3)},
    ],
)
def test_graphite_names(read, write, expected):
    assert firsts(read(write(expected))) == {name: n for n, name in enumerate(expected.values())}


@pytest.mark.parametrize(
    "names",
    [
        ["prod.api.latency", "test.api.latency", "prod.db.latency"],
        ["latency.api", "latency.db"],
        ["shop.latency.api", "shop.errors.db"],
        ["stats.timers.api.wait.mean", "stats.counters.api.hits.rate"],
        ["eu.api.cpu", "us.east.api.cpu"],
        ["sumSeries(shop.*.hits)", "sumSeries(shop.*.errors)"],
    ],
)
def test_unclear_names_stay_whole_and_the_advice_loses_nothing(read, names):
    with pytest.warns(UserWarning, match="unclear which part .* `pattern`") as caught:
        frame = read(targets(names))
    assert firsts(frame) == {(name, "value"): n for n, name in enumerate(names)}
    assert_same(read(targets(names), like=frame), frame)
    pattern = ast.literal_eval(re.search("`pattern=(.+)`", str(caught[0].message))[1])
    split = read(targets(names), pattern=pattern)
    assert firsts(split) == {tuple(name.rsplit(".", 1)): n for n, name in enumerate(names)}


@pytest.mark.parametrize("title", ["", "Load\n\n", "Saved,2026-01-16 08:00,\n", "sep=;\n"])
@pytest.mark.parametrize("dialect", [{}, {"delimiter": ";"}, {"quoting": csv.QUOTE_ALL}])
def test_graphite_rows_as_spreadsheets_save_them(read, title, dialect):
    assert_same(read(title + as_graphite_csv(UTC, **dialect)), CLEAN)


@pytest.mark.parametrize("header", ["who,when,what", ",when,what"])
def test_a_header_with_unknown_names_is_no_title(read, header):
    with pytest.raises(ValueError, match=r"is known as the time|is not a date"):
        read(f"{header}\n{as_graphite_csv(UTC)}")


def test_epoch_times_are_known_by_their_size(read):
    assert_same(read(re.sub(r"(\d{10})000", r"\1", as_victoria(UTC))), UTC)
    assert_same(read(re.sub(r"(\d{10})\.0", r"\g<1>000", as_graphite_json(UTC))), UTC)


def test_victoria_counters_become_rates(read):
    seconds = np.array([1, 59.5, 122, 178.25, 241])
    record = {"metric": {"__name__": "hits_total", "job": "api"}, "values": [*(3 * seconds)]}
    rates = read(lines([record | {"timestamps": [*(1000 * (EPOCH + seconds))]}]))
    assert rates.iloc[:, 0].dropna().tolist() == pytest.approx([3] * 3)


HISTORY = pd.DataFrame(
    {"itemid": [7, 8] * 3, "clock": EPOCH + 30 * np.arange(6), "value": range(6), "ns": 5}
)
BY_ITEM = {("7", "value"): [0, 2, 4], ("8", "value"): [1, 3, 5]}


def samples(frame):
    return {name: column.dropna().unique().tolist() for name, column in frame.items()}


@pytest.mark.parametrize("options", [{}, {"time": "clock"}, {"service": "itemid"}])
def test_zabbix_history(read, options):
    assert samples(read("History\n" + HISTORY.to_csv(index=False), **options)) == BY_ITEM
    assert samples(read(HISTORY.rename(columns=str.upper).to_parquet(), **options)) == BY_ITEM
    assert samples(to_wide(HISTORY, **options)) == BY_ITEM


@pytest.mark.parametrize(
    "spell", ["{:.1f}".format, "{:,}".format, lambda n: f"{n:_}".replace("_", ".")]
)
def test_zabbix_numbers_as_a_spreadsheet_formats_them(read, spell):
    table = HISTORY.assign(itemid=HISTORY.itemid + 41_000)
    spelled = table.assign(**table[["itemid", "clock"]].map(spell))
    assert_same(read(spelled.to_csv(index=False, sep=";")), to_wide(table))


def test_zabbix_trends(read):
    table = HISTORY[["itemid", "clock"]].assign(num=60, value_min=-0.5, value_avg=range(6))
    content = table.assign(value_max=9.5).to_csv(index=False)
    assert samples(read(content)) == BY_ITEM
    assert firsts(read(content, value=["value_avg", "value_max"]))["7", "value_max"] == 9.5
    trends = table.rename(columns={"value_avg": "avg"}).assign(host="a", name=["x", "y"] * 3)
    assert samples(read(lines(trends.to_dict("records")))["a"]) == {"x": [0, 2, 4], "y": [1, 3, 5]}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"host": "a"}, [("a", "7"), ("a", "8")]),
        ({"host": "a", "key_": ["x", "y"] * 3}, [("a", "x"), ("a", "y")]),
        ({"host": "a", "name": "x"}, [("a", "x/7"), ("a", "x/8")]),
        ({"name": "x"}, [("7", "x"), ("8", "x")]),
    ],
)
def test_zabbix_items_are_never_merged(columns, expected):
    assert samples(to_wide(HISTORY.assign(**columns))) == dict(
        zip(expected, BY_ITEM.values(), strict=True)
    )


def test_nanoseconds_order_the_values_of_a_second():
    table = pd.DataFrame({"itemid": 7, "clock": EPOCH, "value": [1, 2, 3], "ns": [5, 90, 7]})
    assert firsts(to_wide(table)) == {("7", "value"): 2}


EVENT = {"clock": EPOCH, "ns": 0, "value": 0, "eventid": 4, "p_eventid": 3}


def test_zabbix_text_and_events_are_left_out(read):
    text = {"host": {"host": "api"}, "itemid": 1, "name": "Version", "clock": EPOCH, "value": "7.0"}
    assert_same(read(lines([EVENT, text, text | {"type": 1}]) + as_zabbix_lines(UTC)), UTC)


VALUE = {"itemid": 1, "clock": EPOCH, "value": 1}
MIXED_UNITS = statistics("a", "Bytes", {0: {"Sum": 1}}) + statistics("a", "Bits", {1: {"Sum": 1}})
REFUSED = [
    ("[]", "holds no series"),
    (page(result("a Latency", [])), "holds no samples"),
    (page(result("a", [1]) | {"Values": []}), "1 times, but 0 values"),
    (page(result("a", ["high"])), "a has a time or value that is not a number"),
    (page(result("a", [1]) | {"Timestamps": ["soon"]}), "'soon' .* is not a date"),
    (page(result("a", [1]), result("a", [2])), "has two values"),
    (MIXED_UNITS, "mixes units: 'Bytes', 'Bits'"),
    (as_victoria(UTC)[:-9], "not valid JSON.* line 6"),
    (as_victoria(UTC) + lines([VALUE]), "begins as VictoriaMetrics' export, but a record lacks"),
    ('[{"target": "a", "datapoints": [[1, null]]}]', "time that is missing"),
    ('[{"target": "a", "datapoints": [1]}]', "begins as Graphite's .* another form"),
    (targets(["a.cpu", "b.cpu", ""]), "line 3 has no name"),
    (targets(["cpu;dc=eu"]), "No label of the series names a service.* `service='dc'`"),
    (lines([EVENT]), "only events or text"),
    (lines([VALUE, {"itemid": 1, "clock": EPOCH, "avg": 1}]), "both history and trends"),
    (lines([VALUE | {"value": "high", "type": 0}]), "'high' .* is not a number"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_malformed_exports(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("options", [{}, {"time": str(EPOCH)}])
def test_a_first_row_of_data_is_not_taken_for_a_header(read, options):
    with pytest.raises(ValueError, match="has no header"):
        read(HISTORY.to_csv(index=False, header=False), **options)


@pytest.mark.parametrize("names", [["sensor", "when", "value"], ["deviceId", "when", "load"]])
def test_numbers_that_name_series_are_not_read_as_a_metric(names):
    table = HISTORY.iloc[:, :3].set_axis(names, axis=1)
    with pytest.raises(ValueError, match=f"`service='{names[0]}'`"):
        to_wide(table, time="when")
    assert [*samples(to_wide(table, time="when", service=names[0])).values()] == [*BY_ITEM.values()]
    assert to_wide(table, time="when", value=names[::2]).shape == (6, 2)

"""Files as people save them give the frame of a clean one, or a message that says why not."""

import csv
import gzip
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from skstgcl.io import read_metrics, to_wide

TIMES = pd.date_range("2026-01-15 23:58", periods=4, freq="min", name="time")
CLEAN = pd.DataFrame(
    {
        ("api", "cpu"): [12.5, 13.25, np.nan, 0.1],
        ("api", "memory"): [1234.5, 1250, 1300, 2001234.75],
        ("café", "cpu"): [3, -4, 5e-7, 6],
    },
    TIMES,
).rename_axis(columns=["service", "metric"])
WIDE = CLEAN.set_axis(["__".join(name) for name in CLEAN], axis=1).reset_index()
LONG = CLEAN.melt(ignore_index=False).reset_index().sort_values("time", kind="stable")


def assert_same(frame, expected):
    frame, expected = (f.set_axis(f.index.as_unit("us")) for f in (frame, expected))
    assert_frame_equal(frame, expected, check_like=True, check_freq=False, rtol=1e-12, atol=0)
    assert frame.index.is_monotonic_increasing


@pytest.fixture
def read(tmp_path):
    def read(content, name="metrics.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_metrics(path, **options)

    return read


def text(table, **dialect):
    return table.to_csv(index=False, **dialect)


def dated(table, form):
    return text(table, date_format=form)


def numbers_as(table, spell):
    floats = table.select_dtypes(float)
    return table.assign(**floats.map(lambda x: spell(x) if x == x else ""))


def grouped(number, group, mark):
    return f"{number:_.7f}".replace(".", mark).replace("_", group)


SAVED = {
    "clean": text,
    "tabs": lambda t: text(t, sep="\t"),
    "bars": lambda t: text(t, sep="|"),
    "decimal commas": lambda t: text(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: text(t, decimal=","),
    "thousands commas": lambda t: text(numbers_as(t, lambda x: grouped(x, ",", "."))),
    "thousands points": lambda t: text(numbers_as(t, lambda x: grouped(x, ".", ",")), sep=";"),
    "thousands spaces": lambda t: text(numbers_as(t, lambda x: grouped(x, "\xa0", ",")), sep=";"),
    "percent": lambda t: text(numbers_as(t, "{}%".format)),
    "milliseconds": lambda t: text(numbers_as(t, "{} ms".format)),
    "undefined": lambda t: text(t, na_rep="undefined"),
    "spreadsheet error": lambda t: text(t, na_rep="#N/A"),
    "BOM and CRLF": lambda t: "\ufeff" + text(t, lineterminator="\r\n", quoting=csv.QUOTE_ALL),
    "CR": lambda t: text(t, lineterminator="\r"),
    "UTF-16": lambda t: text(t, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "gzip": lambda t: gzip.compress(text(t).encode()),
    "sep line": lambda t: "sep=;\r\n" + text(t, sep=";"),
    "title": lambda t: 'Load, by time; "prod\n\n' + text(t),
    "export details": lambda t: "Date,2026-01-16,,\nPanel,Load,,\n" + text(t),
    "time range": lambda t: "Time,last hour\nPanel,Load\n\n" + text(t),
    "blank rows": lambda t: "\n" + text(t).replace("\n", "\n\n  \n,,,\n,\n"),
    "row of dashes": lambda t: text(t).replace("\n", "\n-,-,-,-\n", 1),
    "trailing separator": lambda t: text(t).replace("\n", ",\n"),
    "spaces": lambda t: text(t).replace(",", " , "),
    "capitals": lambda t: text(t.rename(columns=lambda c: c if "__" in c else c.upper())),
    "decomposed accent": lambda t: text(t).replace("é", "e\u0301", 1),
    "newest first": lambda t: text(t[::-1]),
    "columns reversed": lambda t: text(t[t.columns[::-1]]),
    "row numbers": lambda t: t.reset_index(drop=True).to_csv(),
    "joined with overlap": lambda t: text(t[:3]) + text(t[1:]),
    "day first": lambda t: dated(t, "%d/%m/%Y %H:%M"),
    "month first": lambda t: dated(t, "%m/%d/%y %I:%M:%S %p"),
    "dotted": lambda t: dated(t, "%d.%m.%Y, %H:%M:%S"),
    "month name": lambda t: dated(t, "%b %d, %Y @ %H:%M"),
    "date apart": lambda t: text(t.assign(date=t.time.dt.date, time=t.time.dt.time)),
    "Parquet": lambda t: t.to_parquet(),
    "Parquet, time as index": lambda t: t.set_index("time").to_parquet(),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("table", [WIDE, LONG], ids=["wide", "long"])
@pytest.mark.parametrize("form", SAVED)
def test_saved_forms(read, table, form):
    assert_same(read(SAVED[form](table)), CLEAN)


INSTANTS = {
    "seconds": lambda time: int(time.timestamp()),
    "float seconds": lambda time: time.timestamp(),
    "milliseconds": lambda time: int(time.timestamp()) * 1000,
    "nanoseconds": lambda time: time.value,
    "Z": lambda time: f"{time:%Y-%m-%dT%H:%M:%S}.000Z",
    "UTC": lambda time: f"{time:%Y-%m-%d %H:%M:%S} UTC",
    "changing offsets": lambda time: time.tz_convert(f"+0{time.minute % 3}:30").isoformat(),
    "browser": lambda time: f"{time.tz_convert('+02:00'):%a %b %d %Y %H:%M:%S} GMT+0200 (EET)",
}


@pytest.mark.parametrize("form", INSTANTS)
def test_instants(read, form):
    content = text(LONG.assign(time=LONG.time.dt.tz_localize("UTC").map(INSTANTS[form])))
    assert_same(read(content), CLEAN.tz_localize("UTC"))
    assert_same(read(content), read(text(LONG), timezone="UTC"))


@pytest.mark.parametrize("index_name", ["time", None])
@pytest.mark.parametrize("level_names", [["service", "metric"], [None, None]])
def test_frames_saved_by_pandas(read, index_name, level_names):
    frame = CLEAN.rename_axis(index=index_name, columns=level_names)
    assert_same(read(frame.to_csv()), CLEAN)
    assert_same(read(frame.to_parquet()), CLEAN)
    assert_same(to_wide(frame), CLEAN)


def test_services_in_merged_cells(read):
    assert_same(read(",api,,café\nTime,cpu,memory,cpu\n" + text(WIDE, header=False)), CLEAN)


@pytest.mark.parametrize("across", ["metric", "service"])
def test_half_wide(read, across):
    down = "service" if across == "metric" else "metric"
    table = LONG.pivot(index=["time", down], columns=across, values="value").reset_index()
    table = table.assign(replica=1) if down == "service" else table
    assert_same(read(text(table)).dropna(axis=1, how="all"), CLEAN)


def test_other_column_names(read):
    content = "Title\n" + text(LONG.set_axis(["When", "who", "what", "how much"], axis=1))
    assert_same(read(content, time="when", service="who", metric="what", value="how much"), CLEAN)


def test_plain_columns_are_services_whatever_their_names(read):
    frame = read("Time,app,host,name,NA\n2026-01-15 10:00,1,2,3,4\n")
    assert frame.iloc[0].to_dict() == {
        (name, "value"): n for n, name in enumerate(["app", "host", "name", "NA"], start=1)
    }


def test_as_many_commas_as_semicolons(read):
    frame = read("Time;load, mean;load, peak\n15.01.2026 10:00;1,5;2,5\n")
    assert frame.iloc[0].to_dict() == {("load, mean", "value"): 1.5, ("load, peak", "value"): 2.5}


def test_names_stay_text(read):
    rows = [f"2026-01-15 10:00,{name},cpu,1\n" for name in ["007", "7", "null", "a__b", "1e3"]]
    frame = read("time,service,metric,value\n" + "".join(rows))
    assert list(frame.columns.unique("service")) == ["007", "7", "null", "a__b", "1e3"]


def test_letter_case_of_names(read):
    assert_same(read(text(LONG).replace("api,cpu", "API,Cpu", 1)), CLEAN)
    assert_same(read(text(WIDE).upper(), like=read(text(LONG))), CLEAN)


def test_grafana_legends_and_rescaled_units(read):
    frame = read(
        '"Time","latency{service=""api"", pod=""a""}","{__name__=""rss"", job=""db""}","rps"\r\n'
        "2026-01-15 10:00:00,950 ms,512 MiB,950 req/s\r\n"
        "2026-01-15 10:01:00,1.25 s,1.5 GiB,1.2K req/s\r\n"
        "2026-01-15 10:02:00,500 µs,undefined,0\r\n"
        "2026-01-15 10:03:00,2 mins,3 kB,2e-1 req/s\r\n"
    )
    assert frame["api", "latency"].tolist() == [950, 1250, 0.5, 120_000]
    assert frame["db", "rss"].dropna().tolist() == [2**29, 1.5 * 2**30, 3000]
    assert frame["rps", "value"].tolist() == [950, 1200, 0, 0.2]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["640 p/s", "2.50 kp/s", "1.5 Mp/s", "250 mp/s"], [640, 2500, 1.5e6, 0.25]),
        (["900 req/s", "1.1 kreq/s", "1.2K req/s"], [900, 1100, 1200]),
        (["800 MHz", "2.4 GHz"], [8e8, 2.4e9]),
        (["500 mW", "2 W", "1.5 kW"], [0.5, 2, 1500]),
        (["500 mB/s", "2 kB/s"], [0.5, 2000]),
        (["512 mb", "600 mb"], [512, 600]),
        (["3 Pods", "4 Pods"], [3, 4]),
        (["3 msg/s", "4 msg/s"], [3, 4]),
        (["250m", "500m"], [250, 500]),
        (["40 milliseconds", "1 second", "2 minutes, 30 seconds"], [40, 1000, 150_000]),
        (["1h30m", "1m 1.5s", "1 day, 2 hours"], [5.4e6, 61_500, 9.36e7]),
    ],
)
def test_units_are_scaled_to_one_base(read, cells, expected):
    table = pd.DataFrame({"time": TIMES[: len(cells)], "api": cells})
    history = read(text(table))
    assert history["api", "value"].tolist() == pytest.approx(expected)
    later = read(text(table.tail(1)), like=history)
    assert later["api", "value"].tolist() == pytest.approx(expected[-1:])


def test_quoted_names_in_legends(read):
    legends = [f'{{"{m}", "service.name"="{s}", pod="p.1"}}' for s, m in CLEAN]
    assert_same(read(text(WIDE.set_axis(["Time", *legends], axis=1))), CLEAN)
    legends = [f'{{"service.name"="{s}", "os.{m}"}}' for s, m in CLEAN]
    frame = read(text(WIDE.set_axis(["Time", *legends], axis=1)))
    assert_same(frame, CLEAN.rename(columns="os.{}".format, level="metric"))


@pytest.mark.parametrize("index_name", ["unix_timestamp", "time", "when", None])
@pytest.mark.parametrize(
    "level_names",
    [["microservice", "metric", "statistic"], ["metric", "service", "stat"], [None] * 3, [*"abc"]],
)
def test_three_header_rows(read, index_name, level_names):
    expected = pd.concat([CLEAN, 2 * CLEAN], axis=1)
    names = [(s, m, statistic) for statistic in ("mean", "p95") for s, m in CLEAN]
    expected.columns = pd.MultiIndex.from_tuples(
        [(s, f"{m}/{statistic}") for s, m, statistic in names], names=CLEAN.columns.names
    )
    if level_names[0] == "metric":
        names = [(m, s, statistic) for s, m, statistic in names]
    frame = expected.set_axis(pd.MultiIndex.from_tuples(names, names=level_names), axis=1)
    frame = frame.rename_axis(index=index_name)
    assert_same(read("Title\n" + frame.to_csv()), expected)
    assert_same(read(frame.to_csv().replace("\n", ",\n\n")), expected)
    assert_same(to_wide(frame), expected)


def test_tables_of_influxdb(read):
    content = ""
    for number, ((host, field), column) in enumerate(CLEAN.items()):
        content += "#group,false,false,false,false,true,true,true\r\n"
        content += "#datatype,string,long,dateTime:RFC3339,double,string,string,string\r\n"
        content += "#default,_result,,,,,,\r\n"
        content += ",result,table,_time,_value,_field,_measurement,host\r\n"
        for time, value in column.items():
            content += f",,{number},{time.isoformat()}Z,{value},{field},system,{host}\r\n"
        content += "\r\n"
    assert_same(read(content), CLEAN.tz_localize("UTC"))
    assert_same(read(content.replace(",", ", ")), CLEAN.tz_localize("UTC"))


def test_old_grafana_export(read):
    table = pd.DataFrame(
        {"Series": LONG.service + "." + LONG.metric, "Time": LONG.time, "Value": LONG.value}
    )
    content = "sep=;\n" + text(table, sep=";", na_rep="null")
    assert list(read(content).columns) == [(f"{s}.{m}", "value") for s, m in CLEAN]
    assert_same(read(content, pattern=r"(?P<service>.+)\.(?P<metric>.+)"), CLEAN)


def reply(**more):
    result = [
        {
            "metric": {"__name__": metric, "service": service, "job": "all", "name": "x"},
            "values": [[t.timestamp(), "+Inf" if x != x else repr(x)] for t, x in column.items()],
        }
        for (service, metric), column in CLEAN.items()
    ]
    return json.dumps(
        {"status": "success", "data": {"resultType": "matrix", "result": result}} | more
    )


def test_saved_prometheus_reply(read):
    with pytest.warns(UserWarning, match="store is down"):
        frame = read(reply(warnings=["store is down"]), name="saved")
    assert_same(frame, CLEAN.tz_localize("UTC"))


def test_saved_list_of_series(read):
    content = json.dumps(json.loads(reply())["data"]["result"], indent=1)
    assert_same(read(content, name="saved"), CLEAN.tz_localize("UTC"))


def test_unread_columns_are_named(read):
    with pytest.warns(UserWarning, match="not read as metrics: 'note'"):
        assert_same(read(text(WIDE.assign(note="calm"))), CLEAN)
    with pytest.warns(UserWarning, match="not read as metrics: 'peak'"):
        assert_same(read(text(LONG.assign(peak=1.5, region="eu", id=range(12)))), CLEAN)
    with pytest.warns(UserWarning, match="not read as metrics: 'epoch'"):
        assert_same(read(text(WIDE.assign(epoch=1768471200))), CLEAN)


def series(*rows, header="time,cpu"):
    return "\n".join([header, *rows])


MINUTES = ["2026-01-15 10:00,1", "2026-01-15 10:01,2", "2026-01-15 10:02,3"]
AMBIGUOUS = {
    "day or month": (
        series("01/02/2026 10:00,1", "01/02/2026 10:01,2"),
        r"'01/02/2026 10:00' in column 'time', line 2 .* `dayfirst=True`",
        {"dayfirst": True},
        {"2026-02-01 10:00": 1, "2026-02-01 10:01": 2},
    ),
    "year first or last": (
        series("26/01/15 10:00,1", "26/01/15 10:01,2"),
        r"'26/01/15 10:00' in column 'time', line 2 may have the year first or last",
        {"time_format": "%y/%m/%d %H:%M"},
        {"2026-01-15 10:00": 1, "2026-01-15 10:01": 2},
    ),
    "hour or epoch": (
        series("2026011510,1", "2026011511,2"),
        r"'2026011510' in column 'time', line 2 .* `time_format=",
        {"time_format": "%Y%m%d%H"},
        {"2026-01-15 10:00": 1, "2026-01-15 11:00": 2},
    ),
    "duplicates": (
        series(*MINUTES[:2], "", "  ", "2026-01-15 10:00,7"),
        r"two values at 2026-01-15 10:00:00: 1 in line 2, and 7 in line 6.* `duplicates='last'`",
        {"duplicates": "last"},
        {"2026-01-15 10:00": 7, "2026-01-15 10:01": 2},
    ),
    "late stray": (
        series(MINUTES[0], "2062-01-15 10:01,9", *MINUTES[1:]),
        r"2062-01-15 10:01:00 in line 3 is 13,1\d\d days .* `end='2026-01-15 10:02:00'`",
        {"end": "2026-01-15 10:02:00"},
        {"2026-01-15 10:00": 1, "2026-01-15 10:01": 2, "2026-01-15 10:02": 3},
    ),
    "zero epoch": (
        series("1768471200,1", "0,5", "1768471260,2"),
        r"1970-01-01 .* line 3 .* `start='2026-01-15 10:00:00\+00:00'`",
        {"start": "2026-01-15 10:00:00+00:00"},
        {"2026-01-15 10:00Z": 1, "2026-01-15 10:01Z": 2},
    ),
    "comma": (
        series("2026-01-15 10:00;12", "2026-01-15 10:01;1,234", header="time;cpu"),
        r"'1,234' in column 'cpu', line 3 .* `decimal=','`",
        {"decimal": "."},
        {"2026-01-15 10:00": 12, "2026-01-15 10:01": 1234},
    ),
    "some zones": (
        series("2026-01-15 10:00Z,1", "2026-01-15 11:01,2"),
        r"line 3 has no zone.* `timezone=",
        {"timezone": "Europe/Berlin"},
        {"2026-01-15 10:00Z": 1, "2026-01-15 10:01Z": 2},
    ),
    "digits": (
        series("20260115100000,1", "20260115100100,2"),
        r"line 2 is no plausible epoch.* `time_format=",
        {"time_format": "%Y%m%d%H%M%S"},
        {"2026-01-15 10:00": 1, "2026-01-15 10:01": 2},
    ),
    "encoding": (
        series("2026-01-15 10:00,1", header="time,café").encode("cp1252"),
        r"not utf-8 text.*caf.* `encoding='cp1252'`",
        {"encoding": "cp1252"},
        {"2026-01-15 10:00": 1},
    ),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_ambiguity_names_the_option_that_settles_it(read, case):
    content, message, options, expected = AMBIGUOUS[case]
    with pytest.raises(ValueError, match=message):
        read(content)
    column = read(content, **options).iloc[:, 0]
    assert column.to_dict() == {pd.Timestamp(time): x for time, x in expected.items()}


REFUSED = [
    ("", "file is empty"),
    ("time,cpu\n", "no rows of data"),
    (b"PK\x03\x04", "workbook"),
    (series("1,2", header="a,b"), "No column of 'a', 'b' is known as the time"),
    (series("2026-01-15 10:00,fine"), "No column of 'cpu' holds numbers"),
    (series(*MINUTES, "2026-01-15 10:0"), "Line 5 has 1 cells, but the header has 2"),
    (series(*MINUTES, "Total,6"), "'Total' in column 'time', line 5 is not a date"),
    (series(*MINUTES, ",6"), "'6' in column 'cpu', line 5 has no time"),
    (series(*MINUTES, "2026-01-15 10:03,1.2.3"), "'1.2.3' in column 'cpu', line 5 is not a number"),
    (series("2026-01-15,1,(2.5)", header="time,a,b"), "column 'b', line 2 is not a number"),
    (series(*MINUTES, "2026-01-15 10:03,1 min 2 kB"), "line 5 is not a number"),
    (series(*MINUTES, "2026-01-15 10:03,4 ms"), "mixes units: none in line 2, and 'ms' in line 5"),
    (series('2026-01-15 10:00,"1,5"', "2026-01-15 10:01,2.5"), "line 2 is not a number with"),
    (series("10:00:00,1", "10:01:00,2"), "line 2 is not a date"),
    (series("Jan 15 10:00,1"), "line 2 is not a date"),
    (series("15 Jan 2026 10:00 EST,1"), "line 2 is not a date"),
    (series("13/01/2026 10:00,1", "01/14/2026 10:00,2"), "is not a date"),
    (series("1768471200,1", "never,2"), "'never' in column 'time', line 3 is not an epoch"),
    (series("1768471200,1", "null,2"), "'2' in column 'cpu', line 3 has no time"),
    (series(*(f'{row},"x' for row in MINUTES[:2]), header="time,cpu,note"), "line 2 is not closed"),
    (reply().replace('"service"', '"team"').replace('"job"', '"zone"'), "No label of the series"),
    (series("1.76847E+12,1", "1.76848E+12,2"), "line 2 is an epoch time that a spreadsheet"),
    (series("2026-01-15 10:00,1,2", header="time,api,api"), "several have this name"),
    (series("46037.41,1", "46037.42,2"), "no plausible epoch"),
    (series("2026-01-15 10:00,,1", header="time,service,value"), "'service', is empty in line 2"),
    (series("2026-01-15,a,1,s", "2026-01-16,a,1,ms", header="time,app,value,unit"), "mixes units"),
    (series("2026-01-15,1", header='time,up{zone="a"}'), "No label .* `service='zone'`"),
    (reply(status="error", errorType="bad_data", error="no such"), "bad_data: no such"),
    (reply(data={"resultType": "vector", "result": []}), "'vector', not the matrix"),
    (reply(data={"resultType": "matrix", "result": []}), "no series"),
    (reply()[:-9], "not valid JSON"),
    ('{"panels": []}', "no reply of query_range"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_malformed_files(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"service": "team"}, "`service` names 'team', which is not among"),
        ({"time": "when"}, "`time` names 'when'"),
        ({"counters": "cpus"}, "`counters` names 'cpus'"),
        ({"merge": "median"}, "`merge` must be one of"),
        ({"step": "soon"}, "`step` must be a duration"),
        ({"step": "5s"}, "a sample every 60 s"),
        ({"timezone": "Mars/Olympus"}, "is unknown"),
        ({"pattern": "(.*)"}, "needs the group"),
        ({"pattern": "(?P<service>a.*)"}, "'café' does not match"),
        ({"start": "2030"}, "No row lies between"),
        ({"like": CLEAN}, "like must be"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(ValueError, match=message):
        to_wide(LONG, **options)


NAMES = st.text("ab1 ,;|'\"<=é.-", min_size=1, max_size=6).map("x{}y".format)
NUMBERS = st.floats(-1e15, 1e15, allow_subnormal=False)


@given(
    st.dictionaries(NAMES, st.lists(NUMBERS, min_size=4, max_size=4), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
)
def test_any_names_and_numbers_come_back(tmp_path_factory, columns, sep, quoting, is_long):
    frame = pd.DataFrame(columns, TIMES).rename_axis(columns="service")
    table = frame.melt(ignore_index=False) if is_long else frame
    path = tmp_path_factory.getbasetemp() / "any.csv"
    table.to_csv(path, sep=sep, quoting=quoting)
    assert read_metrics(path).droplevel("metric", axis=1).to_dict("list") == columns

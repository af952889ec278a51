"""The grid, replicas, counters, time zones, and reading one table like another."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skstgcl.io import _limits, read_metrics, to_wide

START = pd.Timestamp("2026-01-15")
SEEDS = st.integers(0, 2**32 - 1)


def scrapes(seconds, values, metric="cpu", service="api", **labels):
    time = START + pd.to_timedelta(np.rint(np.multiply(seconds, 1000)).astype(int), "ms")
    return pd.DataFrame(
        {"time": time, "service": service, "metric": metric, "value": values, **labels}
    )


def minutes(values, metric="cpu", **labels):
    return scrapes(60 * np.arange(len(values)), values, metric, **labels)


def only(frame):
    return frame.squeeze(axis=1).to_numpy()


def jittered(seed, n_rows=40):
    """Each value is the time at which it was scraped."""
    rng = np.random.default_rng(seed)
    seconds = 60 * np.arange(n_rows) + rng.uniform(-3, 3, (3, n_rows)) + [[0], [20], [58]]
    return pd.concat(scrapes(s, s.round(3), service=f"s{n}") for n, s in enumerate(seconds))


@given(SEEDS)
def test_jitter_is_aligned_as_an_as_of_join_would(seed):
    table = jittered(seed)
    frame = to_wide(table.sample(frac=1, random_state=seed))
    assert set(frame.index.diff()[1:]) == {pd.Timedelta("1min")}
    assert not frame[2:-2].isna().any().any()
    rows = pd.DataFrame({"time": frame.index.as_unit("ns")})
    for service, own in table.astype({"time": "datetime64[ns]"}).groupby("service"):
        joined = pd.merge_asof(rows, own, on="time", tolerance=pd.Timedelta("89.999s"))
        np.testing.assert_array_equal(frame[service, "cpu"], joined.value)


@given(SEEDS, st.integers(8, 38))
def test_later_samples_change_no_earlier_row(seed, cut):
    table, until = jittered(seed), START + pd.Timedelta(minutes=cut)
    whole, part = to_wide(table), to_wide(table[table.time <= until])
    pd.testing.assert_frame_equal(part[:until], whole[:until])


@pytest.mark.parametrize("step", [0.5, 7, 55, 60, 3600, 86_400])
def test_regular_times_are_kept_with_their_gaps(step):
    table = scrapes(17 + step * np.r_[0:5, 6, 7, 30:33], [1, 2, np.nan, *range(7)])
    frame = to_wide(table)
    assert list(frame.index) == list(table.time)
    np.testing.assert_array_equal(only(frame), table.value)


def test_faster_series_keep_their_last_sample():
    table = pd.concat(
        [minutes(range(9), "a"), minutes(range(9), "b"), scrapes(np.arange(0, 481, 15), range(33))]
    )
    with pytest.warns(UserWarning, match="only the last sample .* 'cpu'"):
        assert to_wide(table)["api", "cpu"].tolist() == list(range(0, 33, 4))


@pytest.mark.parametrize(
    ("merge", "expected"), [(None, [2, 4, 3]), ("sum", [4, 8, 3]), ("max", [3, 6, 3])]
)
def test_replicas(merge, expected):
    table = pd.concat([minutes([1, 2, 3], pod="a"), minutes([3, 6], pod="b")])
    assert only(to_wide(table, merge=merge)).tolist() == expected


def test_replicas_named_in_the_service_column():
    table = pd.concat([minutes([1, 2], service="api-x1"), minutes([3, 6], service="api-y2")])
    assert to_wide(table, pattern=r"(?P<service>.+)-\w+")["api", "cpu"].tolist() == [2, 4]


@pytest.mark.parametrize("delay", [0, 2, 25])
def test_an_unknown_label_is_not_taken_for_a_replica(delay):
    seconds = 60 * np.arange(6)
    table = pd.concat([scrapes(seconds, 1, code=200), scrapes(seconds - delay, 5, code=500)])
    with pytest.raises(ValueError, match=r"differ in 'code'.* `metric=\['metric', 'code'\]`"):
        to_wide(table)
    apart = to_wide(table, metric=["metric", "code"])
    assert apart.mean().to_dict() == {("api", "cpu/200"): 1, ("api", "cpu/500"): 5}
    assert only(to_wide(table, replica="code")).tolist() == [3] * 6


def test_an_unknown_label_in_legends():
    legends = {f'cpu{{job="api", mode="{mode}"}}': [n] for n, mode in enumerate(["idle", "user"])}
    table = pd.DataFrame(legends, [START])
    with pytest.raises(ValueError, match=r"differ in 'mode'.* `metric=\['__name__', 'mode'\]`"):
        to_wide(table)
    assert list(to_wide(table, metric=["__name__", "mode"])["api"]) == ["cpu/idle", "cpu/user"]


@given(SEEDS, st.sampled_from([1, 5]))
def test_counters_give_back_their_increments_across_resets(seed, n_minutes):
    rng = np.random.default_rng(seed)
    increments, pods = rng.integers(50, 100, (2, 61)), []
    for pod, own in enumerate(increments):
        count, counts, restart = 10**6, [], rng.integers(1, 61)
        for minute, increment in enumerate(own):
            count = increment + (0 if minute == restart else count)
            counts.append(count)
        pods.append(minutes(counts, "requests_total", pod=pod))
    frame = to_wide(pd.concat(pods), step=f"{n_minutes}min")
    expected = increments.sum(axis=0)[1:].reshape(-1, n_minutes).mean(axis=1) / 60
    np.testing.assert_allclose(only(frame), [np.nan, *expected])


def pod(name, first, last, second=0, **labels):
    """It serves 4 requests a second, and began some time before its first scrape."""
    seconds = 60 * np.arange(first, last + 1) - second
    return scrapes(seconds, 4 * (seconds - seconds[0] + 40), "hits_total", pod=name, **labels)


@pytest.mark.parametrize("second", [0, 10, 50])
def test_a_rolling_deploy_lowers_no_rate(second):
    pods = [pod("a", 0, 3, second), pod("b", 0, 7), pod("c", 4, 11, second), pod("d", 8, 11)]
    rates = only(to_wide(pd.concat(pods)))
    np.testing.assert_array_equal(rates, [np.nan, 8, 8, 8] * 3)


def test_a_missed_scrape_lowers_no_rate():
    table = pd.concat([pod("a", 0, 5), pod("b", 0, 5).drop(3)])
    np.testing.assert_array_equal(only(to_wide(table)), [np.nan, 8, 8, np.nan, 8, 8])


def test_a_lost_replica_shows_after_a_row():
    table = pd.concat([pod("a", 0, 5), pod("b", 0, 2)])
    np.testing.assert_array_equal(only(to_wide(table)), [np.nan, 8, 8, np.nan, 4, 4])


def test_a_large_service_keeps_its_rate_while_pods_come_and_go():
    table = pd.concat(pod(f"p{n}", max(n - 50, 0), min(n, 20)) for n in range(1, 70))
    np.testing.assert_allclose(only(to_wide(table))[1:], 200, rtol=0.05)


def advice(error):
    found = re.findall(r"`(\w+)=([^`]+)`", str(error.value))
    return {option: ast.literal_eval(value) for option, value in found}


@pytest.mark.parametrize("label", ["namespace", "cluster", "k8s.namespace.name", "Environment"])
@pytest.mark.parametrize("layout", ["columns", "legends"])
def test_namespaces_are_not_merged_as_replicas(label, layout):
    levels = {("prod", "api"): 1, ("prod", "db"): 2, ("test", "api"): 70}
    table = pd.concat(
        minutes([level] * 3, service=service, pod=f"p{level}", **{label: scope})
        for (scope, service), level in levels.items()
    )
    if layout == "legends":
        rows = table[["service", "pod", label]].to_numpy()
        table["legend"] = [f'cpu{{service="{s}", pod="{p}", "{label}"="{n}"}}' for s, p, n in rows]
        table = table.pivot(index="time", columns="legend", values="value")
    with pytest.raises(ValueError, match=f"differ in '{label}'") as error:
        to_wide(table)
    apart = to_wide(table, service=advice(error)["service"])
    assert apart.mean().to_dict() == {(f"{n}/{s}", "cpu"): x for (n, s), x in levels.items()}
    assert to_wide(table, replica=advice(error)["replica"]).mean().tolist() == [35.5, 2]


def test_replicas_may_differ_in_other_labels():
    table = pd.concat(minutes([n], pod=n, zone=n, image=n, namespace="prod") for n in (1, 3))
    assert only(to_wide(table)).tolist() == [2]


@pytest.mark.parametrize("layout", ["long", "a column for the metric"])
def test_all_advice_keeps_a_counter_and_its_services(layout):
    table = pd.concat(
        pod(service, 0, 5, service=service, result=result)
        for service in ("api", "db")
        for result in ("good", "bad")
    )
    if layout != "long":
        table = table.drop(columns="metric").rename(columns={"value": "hits_total"})
    with pytest.raises(ValueError, match="differ in 'result'") as error:
        to_wide(table)
    assert len(advice(error)) > 1
    for option, value in advice(error).items():
        rates = to_wide(table, **{option: value}).iloc[-1].tolist()
        assert rates == ([8, 8] if option == "replica" else [4, 4, 4, 4])


def test_a_rate_uses_the_real_time_between_scrapes():
    seconds = np.array([1, 59.5, 122, 178.25, 241, 421, 479])
    rates = to_wide(scrapes(seconds, 3 * seconds, "bytes_total")).squeeze(axis=1).dropna()
    assert len(rates) > 3
    np.testing.assert_allclose(rates, 3)


@pytest.mark.parametrize(
    ("name", "values", "is_counter"),
    [
        ("errors_total", [0] * 8, True),
        ("errors_total", [4, 4, 5, 5, 0, 0, 1, 1], True),
        ("latency_count", range(8), True),
        ("requests_total", [5, 7, 4, 8, 6, 9, 3, 7], False),
        ("pods_total", [3, 3, 4, 4, 3, 3, 3, 3], False),
        ("replica_count", [3, 3, 3, 4, 4, 4, 5, 5], False),
        ("disk_used", range(8), False),
    ],
)
def test_which_series_are_counters(name, values, is_counter):
    table = minutes(values, name)
    assert (only(to_wide(table)).tolist() != list(values)) == is_counter
    assert only(to_wide(table, counters=[])).tolist() == list(values)
    assert np.isnan(only(to_wide(table, counters=name))[0])


def test_saved_rates_are_not_differenced_again(tmp_path):
    table = minutes(60 * np.arange(8), "requests_total")
    to_wide(table).to_parquet(tmp_path / "rates.parquet")
    again = read_metrics(tmp_path / "rates.parquet")
    assert only(again)[1:].tolist() == only(to_wide(table, like=again))[1:].tolist() == [1] * 7


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("first", ["2026-10-24 23:00Z", "2026-10-25 01:20Z"])
def test_the_hour_that_happens_twice(order, first):
    instants = pd.date_range(first, "2026-10-25 03:00Z", freq="20min").tz_convert("Europe/Berlin")
    table = pd.DataFrame({"time": instants.tz_localize(None), "cpu": range(len(instants))})
    frame = to_wide(table[::order], timezone="Europe/Berlin")
    assert list(frame.index) == list(instants)
    assert only(frame).tolist() == list(table.cpu)
    if table.time.duplicated().any():
        with pytest.raises(ValueError, match="clocks went back then, pass `timezone`"):
            to_wide(table)


def test_an_hour_that_never_happened():
    with pytest.raises(ValueError, match="row 0 does not exist in Europe/Berlin"):
        to_wide(pd.DataFrame({"time": ["2026-03-29 02:30"], "cpu": 1}), timezone="Europe/Berlin")


def test_a_short_table_is_read_like_the_training_table():
    seconds = 17 + 300 * np.arange(20)
    table = pd.concat(
        scrapes(seconds, values, metric)
        for metric, values in [("jobs_count", seconds**2), ("open_total", seconds % 7)]
    )
    table = table.rename(columns={"service": "team"})
    train = to_wide(table, service="team", timezone="Asia/Tokyo")
    short = table[table.index.isin([3, 4])]
    short = short.assign(time=short.time - pd.Timedelta("2s"))
    pd.testing.assert_frame_equal(to_wide(short, like=train)[1:], train[4:5])
    assert list(to_wide(short[:1], like=train.attrs["reading"]).index) == [train.index[3]]


def test_like_carries_what_the_training_table_proved():
    train = to_wide(pd.DataFrame({"time": ["31/01/2026", "01/02/2026"], "a": ["1,5", "2"]}))
    for cell, number in [("1,234", 1.234), ("1.234", 1234), ("1.5", 1.5)]:
        later = to_wide(pd.DataFrame({"time": ["03/02/2026"], "a": [cell]}), like=train)
        assert later["a", "value"].to_dict() == {pd.Timestamp("2026-02-03"): number}


def test_a_reading_that_an_older_release_saved():
    saved = {
        "options": {
            "service": ["team"],
            "timezone": "Europe/Berlin",
            "step": 300.0,
            "counters": ["hits_total"],
            "dayfirst": True,
            "decimal": ",",
        },
        "phase": 17_000_000,
        "zone": "Europe/Berlin",
        "units": {"hits_total": False, "wait": True, "rx": False, "open_total": False},
        "n_replicas": 4,
        "services": "Shop",
        "metrics": "hits_total\nwait\nrx\nopen_total",
    }
    cells = {"hits_total": "{}00", "wait": "1,25{} s", "rx": "{} kp/s", "open_total": "{}"}
    rows = [
        (f"03/02/2026 09:0{minute}:15", "shop", metric, cell.format(n))
        for minute, n in [(0, 3), (5, 9)]
        for metric, cell in cells.items()
    ]
    frame = to_wide(pd.DataFrame(rows, columns=["time", "team", "metric", "value"]), like=saved)
    last = frame.loc[pd.Timestamp("2026-02-03 09:05:17", tz="Europe/Berlin"), "Shop"]
    assert last.tolist() == pytest.approx([2, 1259, 9, 9]), "in the units of its history"
    saved["options"]["drops_prefixes"] = True
    assert {key: frame.attrs["reading"][key] for key in saved} == saved


def test_a_counter_that_is_new_since_the_training_table():
    later = to_wide(minutes([0, 60, 180], "errors_total"), like=to_wide(minutes([1, 2, 3])))
    np.testing.assert_array_equal(only(later), [np.nan, 1, 2])


def test_like_matches_the_time_zone():
    local = minutes([1, 2, 3])
    utc = local.assign(time=local.time.dt.tz_localize("Asia/Tokyo").dt.tz_convert("UTC"))
    for train, later in [(to_wide(local), utc), (to_wide(utc), local)]:
        with pytest.raises(ValueError, match=r"Only one of .* has a time zone"):
            to_wide(later, like=train)
        pd.testing.assert_frame_equal(to_wide(later, like=train, timezone="Asia/Tokyo"), train)


def test_like_refuses_what_cannot_be_matched():
    train = to_wide(minutes([0.5] * 5))
    with pytest.raises(ValueError, match="every 300 s, too few for a row every 60 s"):
        to_wide(scrapes(300 * np.arange(5), 1), like=train)
    with pytest.raises(ValueError, match="units in the cells of 'cpu'"):
        to_wide(minutes(["500 ms"] * 5), like=train)
    with pytest.raises(ValueError, match=r"units in the cells of 'cpu', \['kwidgets'\]"):
        to_wide(minutes(["1.2 kwidgets"] * 5), like=to_wide(minutes(["900 widgets"] * 5)))
    with pytest.raises(ValueError, match="'hits_total' was a counter"):
        to_wide(minutes([4, 5] * 9, "hits_total"), like=to_wide(minutes(range(9), "hits_total")))


def test_the_input_is_left_alone_and_the_result_is_its_own():
    table = pd.DataFrame({"a": [3.0, 1, 2]}, START + pd.to_timedelta([2, 0, 1], "min"))
    before = table.copy()
    frame = to_wide(table)
    frame.iloc[:] = 0
    pd.testing.assert_frame_equal(table, before)


def test_too_many_cells(monkeypatch):
    monkeypatch.setattr(_limits, "MAX_CELLS", 99)
    with pytest.raises(ValueError, match="10 rows of 10 series pass the limit"):
        to_wide(minutes(range(10), service=list("abcdefghij")))

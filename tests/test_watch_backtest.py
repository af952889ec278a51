"""``skstgcl backtest`` on a real Prometheus, against a watcher that saw the same rows live."""

import pandas as pd
import pytest
import servers
from watch_site import ODD, Site, at

from skstgcl.cli import main
from skstgcl.watch.backtest.replay import replay

pytest_plugins = ["watch_fixtures"]
pytestmark = pytest.mark.filterwarnings("ignore:X (lacks|has columns)", "ignore:.* are left out")


def test_it_gives_the_pages_of_a_live_watcher(site_server, tmp_path):
    """The span has a query that fails, and a refit during an incident."""
    changes = {"refit = false": 'refit = "76min"', 'history = "5h"': 'history = "4h"'}
    live, fits = Site(tmp_path, site_server.url).start(changes=changes), set()
    for minute in range(528, 612):
        fits.add(live.go(minute).watcher.state.fitted_at.floor("min"))
    journal, state = live.journal(), (tmp_path / "state" / "state.pickle").read_bytes()

    outcome = replay(live.watcher.config, at(528), at(611))
    assert outcome.fits == sorted(fits) == [at(528), at(605)]
    pages = [(e.name, e.time, e.entry.service) for e in outcome.events if e.entry.urgency == "page"]
    assert pages == [
        (line["event"], pd.Timestamp(line["time"]), line["service"])
        for line in journal
        if line["urgency"] == "page"
    ]
    assert "db" in {service for _, _, service in pages}
    assert "'latency' is down since 2026-01-05 08:50" in outcome.remarks[0]
    assert (tmp_path / "state" / "state.pickle").read_bytes() == state


def test_the_command_holds_the_pages_against_known_incidents(site, monkeypatch, capsys):
    monkeypatch.chdir(site.folder)
    site.write('timezone = "Europe/Berlin"')
    (site.folder / "known.csv").write_text(
        "Start;End;Name\n2026-01-05 06:10;2026-01-05 06:40;slow\n"
        "2026-01-05T06:20Z;2026-01-05T06:22Z;unseen\n2026-02-01;2026-02-01;later\n"
    )
    span = "--start 2026-01-05T06:00 --end 2026-01-05T07:50 --incidents known.csv"
    assert main(["backtest", *span.split()]) == 0
    printed = capsys.readouterr()
    pages, known, headlines = printed.out.split("\n\n")
    first, second = pages.splitlines()[2:]
    assert all(text in first for text in ("2026-01-05 06:1", ODD, "latency"))
    assert all(text in second for text in ("2026-01-05 07:4", "to the end"))
    outcomes = [line.split()[2:4] for line in known.splitlines()[2:]]
    assert outcomes == [["slow", "paged"], ["unseen", "missed"], ["later", "not"]]
    assert "1 of 2 known incidents" in headlines
    assert "1 page matched no known incident" in headlines
    assert "110/110" in printed.err
    assert (site.folder / "backtest.html").read_text().count("<svg") == 2


@pytest.mark.parametrize(
    ("arguments", "known", "message"),
    [
        ("--start yesterday", "", "'yesterday' is no time"),
        ("--start 2026-01-06 --end 2026-01-05", "", "--start must lie before the end"),
        ("--start 2025-01-01 --end 2025-01-01T00:30", "", "No model could be fitted"),
        ("-o watch.toml", "", "it is an input"),
        ("--incidents known.csv", "from,to\n1,2", "must be a CSV with the columns start and end"),
        ("--incidents known.csv", "start,end\n2026-01-05,", "known.csv, line 2: '' is no time"),
        ("--incidents known.csv", "start,end\n2026-01-05,2025-01-05", "end lies before the start"),
    ],
)
def test_bad_input_is_named(site, monkeypatch, capsys, arguments, known, message):
    monkeypatch.chdir(site.folder)
    (site.folder / "known.csv").write_text(known)
    assert main(["backtest", *arguments.split()]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (site.folder / "backtest.html").exists()


def test_a_server_that_is_away_is_an_error(site, monkeypatch, capsys):
    monkeypatch.chdir(site.folder)
    with servers.answering(lambda *_: (None, "")) as address:
        Site(site.folder, f"http://{address}").write()
        assert main(["backtest"]) == 1
    assert "Cannot reach" in capsys.readouterr().err

"""The configuration file, and the credentials that it points to."""

import base64
import json
from pathlib import Path

import pandas as pd
import pytest
import servers

from skstgcl.cli import main
from skstgcl.watch.config import read_config
from skstgcl.watch.watcher import Watcher

URL = 'url = "http://127.0.0.1:9"\n'
QUERIES = '\n[queries]\nlatency = "x"\n'
SECRET = "hunter2-hunter2"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def config(text):
    Path("watch.toml").write_text(text)
    return read_config(Path("watch.toml"))


def test_defaults_are_safe():
    settings = config(URL + QUERIES)
    assert (settings.listen, settings.state) == (("127.0.0.1", 9850), Path("state"))
    assert (settings.step, settings.history) == (pd.Timedelta("1min"), pd.Timedelta("7D"))


def test_durations_may_be_written_as_for_prometheus():
    settings = config(URL + 'step = "5m"\nhistory = "2w"\nrefit = "1d12h"' + QUERIES)
    assert [settings.step, settings.history, settings.refit] == [
        pd.Timedelta(hours=hours) for hours in (1 / 12, 336, 36)
    ]


def test_paths_begin_at_the_file():
    Path("etc").mkdir()
    Path("etc/calls.csv").write_text("source,target\nweb,db\n")
    Path("etc/watch.toml").write_text(URL + 'graph.file = "calls.csv"' + QUERIES)
    settings = read_config(Path("etc/watch.toml"))
    assert (settings.state, settings.graph.to_numpy().tolist()) == (
        Path("etc/state"),
        [["web", "db"]],
    )


def test_only_what_a_model_depends_on_makes_it_out_of_date():
    same = 'url = "http://127.0.0.1:10"\nlisten = "[::1]:1"\ndelay = "1s"\nrefit = false'
    prints = [config(text + QUERIES).fingerprint for text in (URL, same, URL + 'step = "2min"')]
    assert prints[0] == prints[1] != prints[2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (QUERIES, "url is missing"),
        (URL, "queries is missing"),
        (f'url = "ftp://me:{SECRET}@127.0.0.1"' + QUERIES, "url must be written"),
        (f'url = "http://me:{SECRET}@127.0.0.1:port"' + QUERIES, "url must be written"),
        (URL + "step = ", "Invalid value (at"),
        *[
            pytest.param(URL + text, "Its tables or lists are nested", id=f"nested {name}")
            for name, text in [
                ("lists", "presets = " + "[" * 5000 + "]" * 5000),
                ("tables", "model = " + "{a = " * 5000 + "1" + "}" * 5000),
                ("keys", "model.metric_kinds" + ".a" * 900 + " = 1"),
                ("long keys", "[model" + ".a" * 50_000 + "]"),
            ]
        ],
        (URL + QUERIES + 'Latency = "y"', "queries.Latency differs from latency only in case"),
        (URL + "[queries]\nlatency = 3", "queries.latency must be text"),
        (URL + '[queries]\nlatency = " "', "queries.latency is empty"),
        *[
            (URL + line + QUERIES, message)
            for line, message in [
                ('histroy = "1D"', "histroy is not a known key. Did you mean history?"),
                ("step = 60", "step must be a duration"),
                ('step = "60"', "step must be a duration"),
                ('step = "often"', "step must be a duration"),
                ('history = "5min"', "history must be a duration of 1800 s or more"),
                ('step = "1s"\nhistory = "30D"', "history holds 2,592,000 steps"),
                ('delay = "-1s"', "delay must be"),
                ("refit = true", "refit must be"),
                ('listen = ":9850"', "listen must be a host and a port"),
                ('listen = "127.0.0.1:98500"', "listen must be"),
                ("state = 1", "state must be text"),
                ('service = "a) or (b"', "service must name a label"),
                ("service = []", "service must name a label"),
                ('timezone = "Mars/Olympus"', "timezone is unknown"),
                ('merge = "all"', "merge must be"),
                ('counters = ["hits"]', "counters names 'hits'"),
                ('presets = ["htpp"]', "presets.htpp is not a known key. Did you mean http?"),
                ("presets = [1]", "presets must list names"),
                ('presets.http = "a b"', "presets.http must name a label"),
                ('graph.query = "calls"', "graph.source is missing"),
                ('graph.file = "absent.csv"', "graph.file cannot be read"),
                ('may_be_empty = "hits"', "may_be_empty names 'hits'"),
                ("refit_timeout = 0", "refit_timeout must be a duration"),
                ('routes = ["db"]', "routes must be tables"),
                ('routes = [{labels.severity = "low"}]', "routes.labels.severity is a label that"),
                ('routes = [{labels."a) or (b" = "c"}]', "routes.labels.a) or (b must be named"),
                ('routes = [{runbook = "javascript:x"}]', "routes.runbook must begin with http"),
                ("model = 3", "model must be a table"),
                ("model.max_epochs = -1", "model.max_epochs must be an integer"),
                ('model.metric_kinds = {a = "b"}', "model.metric_kinds must be"),
                ('incidents.cooldown = "soon"', "incidents.cooldown must be"),
                (f'auth.token = "{SECRET}"', "auth.token is not a known key"),
                (f'auth.token_file = "{SECRET}"', "auth.token_file cannot be read"),
                (f'auth.token_env = "{SECRET}"', "auth.token_env names something that is empty"),
                ('auth.username = "me"', "auth.username needs"),
                ('auth.password_env = "PATH"', "auth.username is missing"),
                (f'headers.authorization = "{SECRET}"', "headers.authorization is a secret"),
            ]
        ],
    ],
)
def test_a_bad_configuration_is_one_line_that_names_the_key(text, message, capsys):
    Path("watch.toml").write_text(text)
    assert main(["watch", "--check"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"skstgcl: error: watch.toml: {message}")
    assert SECRET not in line


def test_a_port_in_use_names_the_key(capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with servers.answering(lambda *_: (200, "")) as address:
        config(f'{URL}listen = "{address}"{QUERIES}')
        assert main(["watch"]) == 1
    assert f"error: listen: cannot use {address}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("auth", "header"),
    [
        ('auth.token_file = "secret"', f"Bearer {SECRET}"),
        ('auth.token_env = "SECRET"', f"Bearer {SECRET}"),
        (
            'auth = {username = "me", password_file = "secret"}',
            "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode(),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The query for")
def test_credentials_are_sent_and_reach_no_log_or_state(auth, header, monkeypatch, caplog, capsys):
    now, seen = pd.Timestamp("2026-01-05", tz="UTC"), set()
    values = [[now.timestamp() - 60 * row, str(1 + row % 7 / 100)] for row in range(40, 0, -1)]
    matrix = {"resultType": "matrix", "result": [{"metric": {"service": "a"}, "values": values}]}
    replies = [(200, json.dumps({"status": "success", "data": matrix}))]

    def answer(request, _):
        seen.add((request.headers["Authorization"], request.headers["X-Scope-OrgID"]))
        return replies[-1]

    Path("secret").write_text(f"{SECRET}\n")
    Path("state").mkdir()
    monkeypatch.setenv("SECRET", SECRET)
    with servers.answering(answer) as address:
        more = 'history = "40min"\nheartbeat = false\nmodel.max_epochs = 0\n'
        more += f'headers.X-Scope-OrgID = "shop"\n{auth}'
        watcher = Watcher(config(f'url = "http://{address}"\n{more}{QUERIES}'))
        watcher.tick(now + watcher.config.delay)
        replies.append((400, f"bad token {header}"))
        watcher.tick(now + pd.Timedelta(minutes=5))
    assert seen == {(header, "shop")}
    assert "bad token" in caplog.text
    saved = [path.read_bytes().decode("latin-1") for path in Path("state").iterdir()]
    assert len(saved) == 3
    for text in [caplog.text, *capsys.readouterr(), *saved]:
        assert SECRET not in text
        assert header.split()[1] not in text


def test_a_rotated_token_is_used_at_once():
    Path("secret").write_text("old")
    credentials = config(URL + 'auth.token_file = "secret"' + QUERIES).credentials
    Path("secret").write_text("new")
    assert credentials.for_request()["headers"] == {"Authorization": "Bearer new"}

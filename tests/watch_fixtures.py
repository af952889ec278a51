"""One Prometheus with the site's day, and one fit on it, for all tests of the watcher."""

import json
import shutil
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest
import requests
import servers
from watch_site import Site, history


@pytest.fixture(scope="session")
def site_server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        with servers.prometheus(tmp_path_factory.mktemp("prometheus"), history()) as server:
            yield server.ready()


@pytest.fixture(scope="session")
def first_fit(site_server, tmp_path_factory):
    return Site(tmp_path_factory.mktemp("fitted"), site_server.url).start().go(300)


@pytest.fixture
def site(first_fit, tmp_path, monkeypatch):
    monkeypatch.setattr("urllib3.util.Retry.get_backoff_time", lambda _: 0)
    shutil.copytree(first_fit.folder / "state", tmp_path / "state")
    return Site(tmp_path, first_fit.url).start()


@pytest.fixture
def proxy(site):
    """Between the site's watcher and its server. ``faults`` are by a word of the query.

    Each is a query to run instead, fields to add to the reply, or a function that answers.
    """
    state, url = SimpleNamespace(faults={}), site.url

    def answer(request, body):
        form = dict(parse_qsl(body.decode()))
        fault = next((f for word, f in state.faults.items() if word in form["query"]), {})
        if callable(fault):
            return fault()
        if isinstance(fault, str):
            form, fault = form | {"query": fault}, {}
        reply = requests.post(url + request.path, form, timeout=servers.PATIENCE)
        return reply.status_code, json.dumps(reply.json() | fault)

    with servers.answering(answer) as address:
        site.url = f"http://{address}"
        site.start()
        yield state

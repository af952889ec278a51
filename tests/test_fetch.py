"""The loaders, against servers on loopback. No test reaches the publishers."""

import hashlib
import json
import pickle
import re
import runpy
import sys
import tarfile
import threading
import time
from contextlib import contextmanager
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from skstgcl import _http, datasets
from skstgcl.datasets import _download, fetch_asd, fetch_case, list_cases

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
ARCHIVE = SHARED / "data-sources" / "files.tar.xz"


@contextmanager
def serving(files):
    """Serve a dict from path to content. ``statuses`` are answered first, one to a request."""
    state = SimpleNamespace(files=files, requests=[], statuses=[], n_to_cut=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            content = files.get(self.path.lstrip("/"), b"")
            self.send_response(state.statuses.pop() if state.statuses else 200 if content else 404)
            self.send_header("Retry-After", "86400")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            if state.n_to_cut:
                state.n_to_cut, content = state.n_to_cut - 1, content[:5]
            self.wfile.write(content)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield state
        finally:
            server.shutdown()


@pytest.fixture
def publish(monkeypatch, tmp_path):
    """Put made-up files in the place of a case's own, on a server that is the default one."""
    with serving({}) as server:
        server.pauses = []
        clock = SimpleNamespace(sleep=server.pauses.append, monotonic=time.monotonic)
        monkeypatch.setattr(_http, "time", clock)
        monkeypatch.setattr(_download, "_GITHUB", server.url)
        monkeypatch.delenv("SKSTGCL_DATA_MIRROR", raising=False)
        monkeypatch.setenv("SKSTGCL_DATA", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")

        def put(case, files):
            files = {path: c.encode() if isinstance(c, str) else c for path, c in files.items()}
            sums = [hashlib.sha256(content).hexdigest() for content in files.values()]
            listed = pd.DataFrame({"path": list(files), "sha256": sums})
            listed = listed.assign(case=case, repository="some/one", commit="abc")
            monkeypatch.setattr(_download, "listed_files", lambda: listed)
            server.files.update({f"some/one/abc/{path}": c for path, c in files.items()})
            return server

        yield put


def machine(train=None):
    arrays = {
        "train": np.arange(6.0).reshape(3, 2) if train is None else train,
        "test": np.ones((4, 2)),
        "test_label": np.array([0.0, 1, 1, 0]),
    }
    pickles = {f"data/m_{part}.pkl": pickle.dumps(a, protocol=3) for part, a in arrays.items()}
    return pickles | {"data/m.txt": "1-2:2\n"}


def test_a_machine_gets_names_a_clock_and_its_credit(publish):
    publish("asd/server-1", machine())
    case = fetch_asd()
    assert case.train.to_dict("list") == {"m01": [0, 2, 4], "m02": [1, 3, 5]}
    assert case.test.index[0] - case.train.index[-1] == pd.Timedelta("5min")
    (incident,) = case.incidents.itertuples()
    assert list(case.test_labels[incident.start : incident.end]) == [1, 1]
    assert incident.culprits == ["m02"]
    assert all(fact in case.DESCR for fact in ("Li et al.", "MIT", "some/one/tree/abc"))


def test_the_cache_is_used_checked_and_mended(publish, tmp_path):
    server = publish("asd/server-1", machine())
    with pytest.raises(OSError, match="download_if_missing"):
        fetch_asd(download_if_missing=False)
    first = fetch_asd()
    pd.testing.assert_frame_equal(fetch_asd(download_if_missing=False).train, first.train)
    assert len(server.requests) == 4

    (tmp_path / "some/one/abc/data/m_train.pkl").write_bytes(pickle.dumps(np.zeros((3, 2))))
    with pytest.raises(OSError, match=r"m_train\.pkl is missing or damaged"):
        fetch_asd(download_if_missing=False)
    pd.testing.assert_frame_equal(fetch_asd().train, first.train)
    assert server.requests[4:] == ["/some/one/abc/data/m_train.pkl"]


def test_a_busy_server_is_asked_again_and_a_wrong_file_is_not_kept(publish, tmp_path):
    server = publish("asd/server-1", machine())
    server.statuses.append(503)
    assert len(fetch_asd(data_home=tmp_path / "busy").train) == 3
    server.files["some/one/abc/data/m_train.pkl"] = b"<html>Please log in</html>"
    with pytest.raises(OSError, match=r"m_train\.pkl has the SHA-256"):
        fetch_asd(data_home=tmp_path / "wrong")
    assert not (tmp_path / "wrong").exists()
    server.files.clear()
    with pytest.raises(OSError, match=r"Cannot download.*404"):
        fetch_asd()


def test_a_rate_limit_is_named_and_waited_for_briefly(publish):
    server = publish("asd/server-1", machine())
    server.statuses += [429] * 6
    waiting = pytest.warns(UserWarning, match="limits the rate of downloads. Asking again in 30 s")
    with waiting, pytest.raises(OSError, match=r"limits the rate of downloads\. Try later"):
        fetch_asd()
    assert server.pauses == [30] * 4
    with pytest.warns(UserWarning, match="limits the rate"):
        assert len(fetch_asd().train) == 3


def test_a_body_that_is_cut_short_is_fetched_again(publish):
    server = publish("asd/server-1", machine())
    server.n_to_cut = 2
    assert len(fetch_asd().train) == 3
    assert len(server.requests) == 6


def test_a_mirror_from_the_environment(publish, monkeypatch):
    default = publish("asd/server-1", machine())
    with serving(dict(default.files)) as mirror:
        monkeypatch.setenv("SKSTGCL_DATA_MIRROR", mirror.url + "/")
        fetch_asd()
    assert (len(default.requests), len(mirror.requests)) == (0, 4)


@pytest.mark.parametrize("content", [date(2020, 1, 1), [[1.0, 2.0]], np.array([[None, None]])])
def test_only_arrays_of_numbers_are_unpickled(publish, content):
    publish("asd/server-1", machine(train=content))
    with pytest.raises(ValueError, match="only an array"):
        fetch_asd()


def test_jumpstarter(publish):
    files = {"d/train/s.csv": "1,2\n3,4\n", "d/test/s.csv": "5,6\n7,8\n"}
    publish("jumpstarter/service-0", files | {"d/test_label/s.csv": "0\n1\n"})
    case = datasets.fetch_jumpstarter()
    assert list(case.test.m02[case.test_labels == 1]) == [8]
    assert case.incidents is None


def test_pods_are_joined_and_labelled_from_their_injections(publish):
    def pod(name, second):
        times = pd.date_range(f"2022-08-22 11:40:{second}", periods=25, freq="min")
        rows = {"Time": times.strftime("%F %T.5 +0000 UTC"), "TimeStamp": 0, "PodName": name}
        return pd.DataFrame(rows | {"cpu": range(25)}).to_csv(index=False)

    faults = [
        {"inject_time": f"2022-08-22 {time}", "inject_pod": "my-db-5f6-x", "inject_type": kind}
        for time, kind in [("11:41:00", "cpu_contention"), ("11:50:00", "return")]
    ]
    files = {f"{n}_metric.csv": pod(n, s) for n, s in [("api-7c9-y", 19), ("my-db-5f6-x", 21)]}
    files["dependency.csv"] = "Source,Target,Weight\napi,my-db,1\napi,node-7,1\n"
    publish("boutique/2022-08-22", files | {"fault_list.json": json.dumps({"11": faults})})
    case = datasets.fetch_boutique()
    assert case.train.to_dict("list") == {(s, "cpu"): [*range(20, 25)] for s in ("api", "my-db")}
    assert "".join(case.test_labels.astype("string").fillna("?")) == "0?111???00???????000"
    assert list(case.incidents.culprits) == [["my-db"]]
    assert case.graph.to_dict("list") == {"source": ["api"], "target": ["my-db"]}


def test_issues_move_to_days_after_the_history(publish):
    header = "microservice,api\nmetric,latency\nstatistic,p90\nunix_timestamp,\n"
    issue = {"target": {"metric": "latency", "timestamp": 3970}, "root_cause": {"node": "api"}}
    files = {"d/noissue/metrics.csv": header + "864000,1\n", "d/graph.csv": ",api,db\napi,0,1\n"}
    for number in (0, 1):
        files[f"d/{number}/metrics.csv"] = header + f"3600,1\n3900,{5 + number}\n"
        files[f"d/{number}/target.json"] = json.dumps(issue)
    publish("petshop/low_traffic", files)
    case = datasets.fetch_petshop()
    assert list(case.incidents.start.astype(str)) == [f"1970-01-{d} 01:05:00" for d in (13, 14)]
    assert list(case.test["api", "latency_p90"][case.incidents.start]) == [5, 6]
    assert case.graph.to_dict("list") == {"source": ["api"], "target": ["db"]}


def test_every_listed_file_is_pinned_and_an_unknown_case_names_the_others(tmp_path):
    listed = _download.listed_files()
    assert listed.commit.str.fullmatch("[0-9a-f]{40}").all()
    assert listed.sha256.str.fullmatch("[0-9a-f]{64}").all()
    offline = {"data_home": tmp_path, "download_if_missing": False}
    for suite in {name.split("/")[0] for name in list_cases()}:
        with pytest.raises(OSError, match="is missing"):
            getattr(datasets, f"fetch_{suite}")(**offline)
    with pytest.raises(ValueError, match=r"\['asd/server-1', 'asd/server-3'"):
        fetch_asd("server-2", **offline)


@pytest.fixture(scope="module")
def archive():
    if not ARCHIVE.exists():
        pytest.skip("no copy of the published files lies beside the repository")
    with tarfile.open(ARCHIVE) as tar:
        files = {entry.name: tar.extractfile(entry).read() for entry in tar if entry.isfile()}
    with serving(files) as server:
        yield server


@pytest.mark.parametrize("name", list_cases())
def test_the_published_files_give_the_reference_frames(archive, tmp_path, monkeypatch, name):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    case, folder = fetch_case(name, data_home=tmp_path, mirror=archive.url), SHARED / "data" / name
    labels, incidents = case.test_labels, case.incidents
    if incidents is not None:
        incidents = incidents.assign(culprits=incidents.culprits.str.join(";"))
    ours = {
        "train.parquet": case.train,
        "test.parquet": case.test,
        "labels.parquet": None if labels is None else labels.to_frame(),
        "incidents.csv": incidents,
        "graph.csv": case.graph,
    }
    for file, frame in ours.items():
        if frame is None:
            assert not (folder / file).exists()
        elif file.endswith(".csv"):
            assert frame.to_csv(index=False) == (folder / file).read_text()
        else:
            expected = pd.read_parquet(folder / file)
            pd.testing.assert_frame_equal(frame, expected, check_exact=True, check_freq=False)


@pytest.mark.parametrize(
    ("page", "printed"),
    [("datasets.md", "['frontend'] frontend"), ("tutorial.md", "['emailservice'] cpu_contention")],
)
def test_the_manuals_examples(archive, tmp_path, monkeypatch, capsys, page, printed):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("SKSTGCL_DATA", str(tmp_path))
    monkeypatch.setenv("SKSTGCL_DATA_MIRROR", archive.url)
    exec("".join(re.findall(r"```py\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)), {})
    assert printed in capsys.readouterr().out


def test_the_benchmark_finds_an_obvious_fault_and_its_culprit(publish, tmp_path, monkeypatch):
    train, test = np.random.default_rng(0).lognormal(sigma=0.05, size=(2, 200, 4))
    labels = np.zeros(200)
    test[50:60, 2], labels[50:60], labels[150:160] = 10 * test[50:60, 2], 1, 1  # one does not show
    arrays = {"train": train, "test": test, "test_label": labels}
    files = {f"m_{part}.pkl": pickle.dumps(array, protocol=3) for part, array in arrays.items()}
    publish("asd/server-1", files | {"m.txt": "50-59:3"})
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.setattr(sys, "argv", ["real", "asd", "--peers", "z-score", f"--output={tmp_path}"])
    runpy.run_path(str(ROOT / "benchmarks/real.py"), run_name="__main__")
    figures = pd.read_csv(tmp_path / "real.csv", index_col="model")
    assert list(figures.blame[["skstgcl", "BARO", "z-score"]]) == [1, 1, 1]
    assert list(figures.loc["skstgcl", ["page_recall", "page_precision"]]) == [0.5, 1]

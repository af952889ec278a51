"""Real Prometheus and Alertmanager processes, and small HTTP servers, all on loopback."""

import shutil
import socket
import struct
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow
import pytest
import requests

PATIENCE = 180
"""Seconds. Only a test that fails waits that long."""


def program(*names):
    for name in filter(shutil.which, names):
        return name
    pytest.skip(f"{names[0]} is not installed")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


def wait_for(condition, explain=str):
    """Return the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited in vain. {explain()}"
        time.sleep(0.1)
    return value


def fetch(url, **parameters):
    """The reply, or None from a server that is not up."""
    with requests.Session() as session:
        session.trust_env = False
        try:
            reply = session.get(url, params=parameters, timeout=PATIENCE)
        except requests.ConnectionError:
            return None
    return reply if reply.ok else None


class Process:
    """A server that can be killed and started again. It is ready when ``path`` answers."""

    def __init__(self, command, folder, address, path="/-/ready", name="server"):
        self.command, self.folder, self.address = command, folder, address
        self.url, self._path, self._log = f"http://{address}", path, folder / f"{name}.log"
        self.process = None

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log)
        return self

    def ready(self):
        wait_for(lambda: self.process.poll() is not None or fetch(self.url + self._path), self.log)
        assert self.process.poll() is None, self.log()
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return self._log.read_text()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


def prometheus(folder, scrapes, config="scrape_configs: []\n", flags=()):
    """``scrapes`` gives each series' epoch seconds and values, which are backfilled."""
    lines = [
        f"{name} {value} {second}\n"
        for name, samples in scrapes.items()
        for second, value in zip(*samples, strict=True)
    ]
    (folder / "samples").write_text("".join(lines) + "# EOF\n")
    (folder / "prometheus.yml").write_text(config)
    backfill = "tsdb create-blocks-from openmetrics --max-block-duration=2000h samples data"
    command = [program("promtool"), *backfill.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    address = free_address()
    command = [
        program("prometheus"),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--storage.tsdb.retention.time=100y",
        f"--web.listen-address={address}",
        *flags,
    ]
    return Process(command, folder, address, name="prometheus")


def alertmanager(folder, config):
    (folder / "alertmanager.yml").write_text(config)
    address = free_address()
    command = [
        program("alertmanager", "prometheus-alertmanager"),
        "--config.file=alertmanager.yml",
        "--storage.path=alerts",
        "--cluster.listen-address=",
        f"--web.listen-address={address}",
    ]
    return Process(command, folder, address, name="alertmanager")


@contextmanager
def answering(answer):
    """Give the address of a server that calls ``answer(request, body)`` for a status and a text."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, text = answer(self, self.rfile.read(int(self.headers["Content-Length"] or 0)))
            if status:  # or else it hangs up
                self.send_response(status)
                self.send_header("Content-Type", "text/plain; version=0.0.4")
                self.end_headers()
                self.wfile.write(text.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def remote_write(url, series):
    """For dotted names and native histograms, which a backfill cannot hold.

    ``series`` lists each one's labels, epoch seconds and values. With ``le="native"`` among the
    labels, a value is a histogram's count, all of it in the bucket from 0.5 to 1.
    """

    def number(n):
        return bytes([n & 127 | 128]) + number(n >> 7) if n > 127 else bytes([n])

    def field(tag, value):  # of Protocol Buffers
        if isinstance(value, int):
            return number(tag << 3) + number(value)
        if isinstance(value, float):
            return number(tag << 3 | 1) + struct.pack("<d", value)
        return number(tag << 3 | 2) + number(len(value)) + value

    message = b""
    for labels, seconds, values in series:
        is_native = labels.get("le") == "native"
        pairs = sorted((k, v) for k, v in labels.items() if not (is_native and k == "le"))
        parts = [field(1, field(1, k.encode()) + field(2, v.encode())) for k, v in pairs]
        for second, value in zip(seconds, values, strict=True):
            ms, count = int(1000 * second), int(value)
            bucket = field(11, field(2, 1)) + field(12, 2 * count)
            histogram = field(1, count) + field(3, float(count)) + bucket + field(15, ms)
            sample = field(1, float(value)) + field(2, ms)
            parts.append(field(4, histogram) if is_native else field(2, sample))
        message += field(1, b"".join(parts))
    body = pyarrow.compress(message, "snappy", asbytes=True)
    with requests.Session() as session:
        session.trust_env = False
        session.post(f"{url}/api/v1/write", body, timeout=PATIENCE).raise_for_status()

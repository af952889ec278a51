"""The watcher's port: its metrics, and the probes of an orchestrator."""

import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import prometheus_client

Probes = dict[str, Callable[[], str | None]]
"""For each path, what gives the reason why it fails."""

_IDLE_SECONDS = 10
_MOST_CONNECTIONS = 32


class Pulse:
    """A restart mends a loop that hangs, and nothing that is wrong with Prometheus."""

    def __init__(self, most_seconds: float) -> None:
        self._most_seconds = most_seconds
        self.beat()

    def beat(self) -> None:
        self._beaten_at = time.monotonic()

    def fault(self) -> str | None:
        busy = time.monotonic() - self._beaten_at
        return f"One step has taken {busy:.0f} s." if busy > self._most_seconds else None


class _Handler(WSGIRequestHandler):
    timeout = _IDLE_SECONDS

    def handle(self) -> None:
        with suppress(OSError):  # the client has gone, or has been dropped
            super().handle()

    def log_message(self, *_: Any) -> None:  # type: ignore[override]
        pass


class _Server(ThreadingMixIn, WSGIServer):
    """The oldest connection gives way, so idle ones take neither all files nor a scrape's place."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        self._open: dict[Any, None] = {}
        self._room = threading.Semaphore(_MOST_CONNECTIONS)
        super().__init__((host, port), _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        if not self._room.acquire(blocking=False):
            for oldest in list(self._open)[:1]:
                with suppress(OSError):
                    oldest.shutdown(socket.SHUT_RDWR)
            self._room.acquire()
        self._open[request] = None
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        super().close_request(request)
        del self._open[request]
        self._room.release()


@contextmanager
def serving(
    listen: tuple[str, int], registry: prometheus_client.CollectorRegistry, probes: Probes
) -> Iterator[int]:
    """Give the port."""
    metrics = prometheus_client.make_wsgi_app(registry)

    def answer(environ: dict[str, Any], respond: Callable[..., Any]) -> Iterable[bytes]:
        if (probe := probes.get(environ["PATH_INFO"])) is None:
            return metrics(environ, respond)
        fault = probe()
        status = "503 Service Unavailable" if fault else "200 OK"
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{fault or 'OK'}\n".encode()]

    host, port = listen
    try:
        server = _Server(host, port)
    except OSError as error:
        raise ValueError(f"listen: cannot use {host}:{port}: {error.strerror}.") from None
    with server:
        server.set_app(answer)
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()

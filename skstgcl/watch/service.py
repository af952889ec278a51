"""The running process, and the command that talks to it."""

import gc
import logging
import time
import warnings
from contextlib import ExitStack, closing
from functools import lru_cache

import pandas as pd
import prometheus_client

from skstgcl.watch.config import Config
from skstgcl.watch.state import Folder
from skstgcl.watch.watcher import Watcher

log = logging.getLogger("skstgcl.watch")

_TICK_SECONDS = 0.1
_ACCEPT_SECONDS = 60
_WARNINGS_REMEMBERED = 256


def serve(config: Config) -> None:
    """Until an exception, such as one from a signal. The saved state is sound at any moment."""
    with ExitStack() as stack:
        stack.enter_context(Folder(config.state).locked())
        stack.enter_context(warnings.catch_warnings(action="always", category=UserWarning))
        log_once = lru_cache(_WARNINGS_REMEMBERED)(log.warning)
        warnings.showwarning = lambda message, *_, **__: log_once("%s", str(message))
        # Services come and go here. The watcher reports both in its own words.
        warnings.filterwarnings("ignore", "X (lacks the series|has columns that)")

        # The saved incidents are loaded before the first scrape, which would else resolve them.
        watcher = stack.enter_context(closing(Watcher(config)))
        registry = prometheus_client.CollectorRegistry()
        registry.register(watcher.exporter)
        prometheus_client.ProcessCollector(registry=registry)
        host, port = config.listen
        try:
            server, _ = prometheus_client.start_http_server(port, host, registry)
        except OSError as error:
            raise ValueError(f"listen: cannot use {host}:{port}: {error.strerror}.") from None
        stack.callback(server.server_close)
        stack.callback(server.shutdown)
        log.info("serving /metrics on %s port %d", host, server.server_port)
        watcher.tick(pd.Timestamp.now("UTC"))
        # A large poll sets off several full collections, which need not search the libraries.
        gc.collect()
        gc.freeze()
        while True:
            watcher.tick(pd.Timestamp.now("UTC"))
            time.sleep(_TICK_SECONDS)


def accept(config: Config, name: str) -> str:
    """Ask the watcher to accept the open incident with this id, or that blames this service.

    The request is a file, so only those who may write to the state folder can end a page.
    """
    folder = Folder(config.state)
    entries = state.ledger.entries if (state := folder.load()) else []
    chosen = [e for e in entries if e.service == name] or [e for e in entries if str(e.id) == name]
    if len(chosen) != 1:
        listed = ", ".join(f"{e.id} ({e.service} {e.metric})" for e in chosen or entries)
        if chosen:
            raise ValueError(f"Several incidents blame {name!r}. Pass the id of one: {listed}.")
        raise ValueError(f"No open incident blames {name!r}. Open now: {listed or 'none'}.")
    (entry,) = chosen
    request, title = folder.request_to_accept(entry.id), f"incident {entry.id} ({entry.service})"
    try:
        with folder.locked():
            return f"No watcher is running. It will accept {title} when it starts."
    except BlockingIOError:
        deadline = time.monotonic() + _ACCEPT_SECONDS
    while request.exists():
        if time.monotonic() > deadline:
            return f"The watcher is busy. It will accept {title} when it has finished."
        time.sleep(_TICK_SECONDS)
    return f"accepted {title} as the new normal"

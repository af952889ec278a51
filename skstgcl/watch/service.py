"""The running process."""

import gc
import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache

import prometheus_client

from skstgcl.watch.clock import Clock
from skstgcl.watch.config import Config
from skstgcl.watch.endpoints import Pulse, serving
from skstgcl.watch.source import Source
from skstgcl.watch.state import Folder
from skstgcl.watch.watcher import Watcher

log = logging.getLogger("skstgcl.watch")

_TICK_SECONDS = 0.1
_WARNINGS_REMEMBERED = 256


@contextmanager
def logging_warnings() -> Iterator[None]:
    """Each once, as a line of the log."""
    with warnings.catch_warnings(action="always", category=UserWarning):
        log_once = lru_cache(_WARNINGS_REMEMBERED)(log.warning)
        warnings.showwarning = lambda message, *_, **__: log_once("%s", str(message))
        # Services come and go here. The watcher reports both in its own words.
        warnings.filterwarnings("ignore", "X (lacks the series|has columns that)")
        yield


def serve(config: Config) -> None:
    """Until an exception, such as one from a signal. The saved state is sound at any moment."""
    with ExitStack() as stack:
        stack.enter_context(Folder(config.state).locked())
        stack.enter_context(logging_warnings())
        clock, pulse = Clock(Source(config)), Pulse(config.refit_timeout)
        # The saved incidents are loaded before the first scrape, which would else resolve them.
        watcher = stack.enter_context(closing(Watcher(config, clock=clock.seconds)))
        registry = prometheus_client.CollectorRegistry()
        registry.register(watcher.exporter)
        prometheus_client.ProcessCollector(registry=registry)

        def tick() -> None:
            clock.set()
            watcher.tick(clock.now())
            pulse.beat()

        probes = {"/-/healthy": pulse.fault, "/-/ready": watcher.exporter.unreadiness}
        port = stack.enter_context(serving(config.listen, registry, probes))
        log.info("serving /metrics on %s port %d", config.listen[0], port)
        tick()
        # A large poll sets off several full collections, which need not search the libraries.
        gc.collect()
        gc.freeze()
        while True:
            tick()
            time.sleep(_TICK_SECONDS)

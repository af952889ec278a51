"""One HTTP request with retries, a deadline in all, and a limit to the size of its reply."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, NamedTuple

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

MOST_BYTES = 256 * 2**20
_RETRY = Retry(total=4, backoff_factor=0.5, retry_after_max=30)
_CHUNK_BYTES = 2**16
_BROKEN = requests.ConnectionError, requests.exceptions.ChunkedEncodingError


class TooLarge(requests.RequestException):
    """The body, once unpacked, passes ``MOST_BYTES``."""


class Reply(NamedTuple):
    head: requests.Response
    body: bytes


def in_thread[T](function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Unlike an executor's thread, one that hangs does not keep the program from ending."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def fetch(
    send: Callable[..., requests.Response],
    seconds: float,
    on_limit: Callable[[float], None] = lambda pause: None,
) -> Reply:
    """Call ``send``, such as a session's ``get``, again after a 429, a 5xx or a broken connection.

    ``seconds`` is for all attempts and pauses. ``on_limit`` hears of each pause after a 429. The
    outcome is that of the last attempt, and any error is one of ``requests``.
    """
    # Mounted on an adapter, Retry would miss a connection that breaks within the body.
    retry, deadline = _RETRY, time.monotonic() + seconds
    while True:
        try:
            reply = _attempt(send, deadline)
        except _BROKEN as error:
            if (pause := _pause(retry, None, deadline)) is None or _is_lasting(error):
                raise
        else:
            status = reply.head.status_code
            if status != 429 and status < 500:
                return reply
            if (pause := _pause(retry, reply, deadline)) is None:
                return reply
            if status == 429:
                on_limit(pause)
        retry = retry.increment()
        if pause:
            time.sleep(pause)


def _is_lasting(error: Exception) -> bool:
    return isinstance(error, requests.Timeout | requests.exceptions.SSLError)


def _pause(retry: Retry, reply: Reply | None, deadline: float) -> float | None:
    """Before the next attempt, or None if there is to be none."""
    if not retry.total:
        return None
    asked = None
    with suppress(InvalidHeader):
        asked = retry.get_retry_after(reply.head.raw) if reply else None
    pause = asked or retry.increment().get_backoff_time()
    return pause if time.monotonic() + pause < deadline else None


def _attempt(send: Callable[..., requests.Response], deadline: float) -> Reply:
    """The timeout of requests begins anew with each byte, so another thread does the reading."""
    heads: list[requests.Response] = []
    seconds = max(deadline - time.monotonic(), 0.001)

    def read() -> Reply:
        with send(timeout=seconds, stream=True) as head:
            heads.append(head)
            chunks, size = [], 0
            for chunk in head.iter_content(_CHUNK_BYTES) if time.monotonic() < deadline else ():
                if (size := size + len(chunk)) > MOST_BYTES:
                    raise TooLarge(f"the reply is larger than {MOST_BYTES / 2**20:g} MiB")
                chunks.append(chunk)
            return Reply(head, b"".join(chunks))

    if wait([reading := in_thread(read)], seconds).done and time.monotonic() < deadline:
        return reading.result()
    for head in heads:
        with suppress(OSError, ValueError, RuntimeError):  # it has just ended
            head.raw.shutdown()
    raise requests.Timeout("the reply did not arrive in time")

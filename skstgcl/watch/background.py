"""One call in a process of its own, which gives its memory back and may be killed for using it."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from skstgcl._http import in_thread

_EXIT_SECONDS = 5  # in which it frees its semaphores


class Background:
    """``seconds`` is the time that the call may take, from start to end."""

    def __init__(self, seconds: float, function: Callable[..., Any], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")  # torch's threads do not survive a fork
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        call, (ours, theirs) = pickle.dumps((function, arguments)), context.Pipe()
        self._process = context.Process(target=_run, args=[theirs], daemon=True)
        with theirs:
            self._process.start()
        # On a thread, since a process may hang with half a message read or written.
        self._outcome = in_thread(_exchange, ours, call)

    def is_done(self) -> bool:
        return self._outcome.done() or time.monotonic() > self._deadline

    def result(self) -> Any:
        """What the call returned, with its warnings given again. Any failure is an OSError."""
        try:
            value, failure, remarks = pickle.loads(self._outcome.result(timeout=0))
            self._process.join(_EXIT_SECONDS)
        except TimeoutError:
            raise TimeoutError(f"It took longer than refit_timeout, {self._seconds:g} s.") from None
        except EOFError, OSError:
            self._process.join(_EXIT_SECONDS)
            status = self._process.exitcode
            raise ChildProcessError(f"Its process ended with status {status}.") from None
        finally:
            self.cancel()
        for remark in remarks:
            warnings.warn(remark, stacklevel=2)
        if failure:
            raise ChildProcessError(failure)
        return value

    def cancel(self) -> None:
        self._process.kill()
        self._process.join(_EXIT_SECONDS)


def _exchange(connection: Connection, call: bytes) -> bytes:
    with connection:
        connection.send_bytes(call)
        return connection.recv_bytes()


def _run(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    threading.Thread(target=_end_with_parent, daemon=True).start()
    function, arguments = pickle.loads(connection.recv_bytes())
    value, failure = None, None
    with warnings.catch_warnings(record=True) as remarks:
        try:
            value = function(*arguments)
        except Exception as error:  # whatever it is, the parent goes on
            failure = str(error) or type(error).__name__
    connection.send((value, failure, [str(remark.message) for remark in remarks]))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

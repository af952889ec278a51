"""One call in a process of its own, which gives its memory back and may be killed for using it.

This imports nothing slow, since the parent waits until the child has loaded it.
"""

import multiprocessing
import os
import pickle
import signal
import threading
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

_EXIT_SECONDS = 5  # in which it frees its semaphores


class Background:
    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")  # torch's threads do not survive a fork
        self._results, sender = context.Pipe(duplex=False)
        call = pickle.dumps((function, arguments))
        self._process = context.Process(target=_run, args=(call, sender), daemon=True)
        with sender:
            self._process.start()

    def is_done(self) -> bool:
        return self._results.poll()

    def result(self) -> Any:
        """What the call returned, with its warnings given again. Any failure is an OSError."""
        try:
            value, failure, remarks = self._results.recv()
            self._process.join(_EXIT_SECONDS)
        except EOFError:
            self._process.join()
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
        self._process.join()
        self._results.close()


def _run(call: bytes, results: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    threading.Thread(target=_end_with_parent, daemon=True).start()
    function, arguments = pickle.loads(call)
    value, failure = None, None
    with warnings.catch_warnings(record=True) as remarks:
        try:
            value = function(*arguments)
        except Exception as error:  # whatever it is, the parent goes on
            failure = str(error) or type(error).__name__
    results.send((value, failure, [str(remark.message) for remark in remarks]))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

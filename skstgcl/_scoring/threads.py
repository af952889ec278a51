"""How many of torch's threads a network of a given size can use."""

__lazy_modules__ = ["torch"]

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

_NODES_PER_THREAD = 128


@contextmanager
def threads_for(n_nodes: int) -> Iterator[None]:
    """Lower the calling thread's OpenMP limit, and no other thread's.

    On small tensors more threads only wait for each other, and on a busy machine for very long.
    """
    allowed = torch.get_num_threads()
    useful = min(allowed, max(1, n_nodes // _NODES_PER_THREAD))
    if useful == allowed:
        yield
        return
    with _openmp().limit(limits=useful):
        yield


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")

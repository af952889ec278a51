"""Work on a long column, in blocks that stay in the cache, on all of Arrow's cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

BLOCK = 1 << 16

Result = TypeVar("Result")


def in_blocks(work: Callable[[slice], Result], n_rows: int) -> list[Result]:
    if n_rows <= BLOCK:
        return [work(slice(0, n_rows))]
    blocks = (slice(start, start + BLOCK) for start in range(0, n_rows, BLOCK))
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return list(threads.map(work, blocks))

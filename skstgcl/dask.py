"""joblib's Dask backend, set up so that it survives the loss of a worker."""

from contextlib import AbstractContextManager
from typing import Any

import joblib

__all__ = ["on_cluster"]


def on_cluster(client: Any) -> AbstractContextManager[Any]:
    """Within this context, every ``n_jobs`` runs on a ``dask.distributed`` client's cluster.

    It is ``joblib.parallel_config(backend="dask")``, with one change. That backend leaves the only
    copy of a job's data on one worker, and fails if the worker dies. Here the scheduler keeps a
    copy, so the lost work is simply done again.
    """
    return joblib.parallel_config(backend="dask", client=_RecoverableData(client))


class _RecoverableData:
    """A client whose scattered data is the result of a task, which the scheduler can rerun."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    async def scatter(self, data: Any, **_: Any) -> Any:
        return self._client.submit(lambda: data, pure=False)

"""Each stage is written once, for NumPy's arrays on the CPU and torch's tensors on a GPU.

Stages call the array API standard through ``namespace``. What the standard lacks is here.
"""

__lazy_modules__ = ["array_api_compat.torch", "torch"]

import copy
from functools import cached_property
from typing import Any

import array_api_compat.torch as torch_namespace
import numpy as np
import torch
from scipy import sparse
from scipy.ndimage import gaussian_filter1d

Array = Any
"""A NumPy array or a torch tensor."""

HOST = "cpu"


def namespace(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else torch_namespace


def to_device[Record](record: Record, device: Any) -> Record:
    """An array, or a copy of a container or a stage with all its arrays, on ``device``."""
    if isinstance(device, str) and device == HOST:
        return record

    def send(array: Array) -> Array:
        if isinstance(array, np.ndarray):
            array = torch.from_numpy(np.require(array, requirements="W"))
        return array.to(device, non_blocking=True)

    return _map(send, record)


def beside[Record](other: Array, record: Record) -> Record:
    """``record``, where ``other`` is."""
    return record if isinstance(other, np.ndarray) else to_device(record, other.device)


def to_host[Record](record: Record) -> Record:
    return _map(lambda a: a if isinstance(a, np.ndarray) else a.cpu().numpy(), record)


def may_hold(mask: Array) -> bool:
    """False if no cell is true, so that work can be skipped. A GPU is not made to wait and say."""
    return not isinstance(mask, np.ndarray) or bool(np.count_nonzero(mask))


def contiguous(array: Array) -> Array:
    return np.ascontiguousarray(array) if isinstance(array, np.ndarray) else array.contiguous()


def running_max(values: Array) -> Array:
    """Along the first axis."""
    if isinstance(values, np.ndarray):
        return np.maximum.accumulate(values, axis=0)
    return values.cummax(0).values


def largest_columns(values: Array, count: int) -> Array:
    """Where each row's largest values are, the largest first."""
    if not isinstance(values, np.ndarray):
        return values.topk(count).indices
    columns = np.argpartition(-values, count - 1, axis=1)[:, :count]
    order = np.argsort(-np.take_along_axis(values, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)


def circular_blur(values: Array, width: float) -> Array:
    """A Gaussian filter along the last axis but one, whose ends meet."""
    if isinstance(values, np.ndarray):
        return gaussian_filter1d(values, width, axis=-2, mode="wrap")
    return beside(values, circular_blur(np.eye(values.shape[-2]), width)) @ values


class SparseMap:
    """A sparse matrix: ``(self @ values)[targets] += weights * values[sources]``."""

    def __init__(
        self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray, shape: tuple[int, int]
    ) -> None:
        self._entries = targets, sources, weights[:, None]
        self._matrix = sparse.csr_array((weights, (targets, sources)), shape)

    def __matmul__(self, values: Array) -> Array:
        if isinstance(values, np.ndarray):
            return self._matrix @ values
        targets, sources, weights = beside(values, self._entries)
        terms = weights * values[sources]
        return terms.new_zeros(self._matrix.shape[0], terms.shape[1]).index_add_(0, targets, terms)


def max_by(groups: np.ndarray, n_groups: int, values: Array) -> Array:
    """(row, column) -> (group, column), and -inf for a group with no row."""
    shape = (n_groups, values.shape[1])
    if not isinstance(values, np.ndarray):
        places = namespace(values).broadcast_to(beside(values, groups[:, None]), values.shape)
        return values.new_full(shape, -np.inf).scatter_reduce_(0, places, values, "amax")
    (starts,) = np.nonzero(np.diff(groups, prepend=-1))
    highest = np.full(shape, -np.inf, values.dtype)
    np.maximum.at(highest, groups[starts], np.maximum.reduceat(values, starts))
    return highest


def _map(move: Any, record: Any) -> Any:
    if isinstance(record, np.ndarray) or hasattr(record, "cpu"):
        return move(record)
    if isinstance(record, dict):
        return {key: _map(move, value) for key, value in record.items()}
    if isinstance(record, tuple | list):
        parts = [_map(move, part) for part in record]
        return record._make(parts) if hasattr(record, "_make") else type(record)(parts)
    if sparse.issparse(record) or not hasattr(record, "__dict__"):
        return record
    # What a stage derives from its arrays is derived first, so that only NumPy needs to.
    for name, attribute in vars(type(record)).items():
        if isinstance(attribute, cached_property):
            getattr(record, name)
    moved = copy.copy(record)
    vars(moved).update(_map(move, dict(vars(record))))
    return moved

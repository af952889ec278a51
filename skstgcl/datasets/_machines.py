"""Cases of one machine or service, published as bare arrays with no clock and no names."""

import io
import pickle
from typing import Any

import numpy as np
import pandas as pd

from skstgcl.datasets._case import Case, frame_of_incidents, only_file
from skstgcl.datasets._download import Files

_NOMINAL_START = "2020-01-06"
_ARRAY_PARTS = {
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy._core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
}


def read_interfusion(files: Files, step: str) -> Case:
    parts = (only_file(files, f"*_{part}.pkl") for part in ("train", "test", "test_label"))
    train, test, labels = _with_clock(*map(_unpickle_array, parts), step=step)
    incidents = []
    for line in only_file(files, "*.txt").decode().split():  # first-last:metric,metric
        rows, numbers = line.split(":")
        start, end = test.index[np.array(rows.split("-"), int).clip(max=len(test) - 1)]
        incidents.append((start, end, [_name(int(n)) for n in numbers.split(",")], None))
    return Case(train, test, labels, frame_of_incidents(incidents))


def read_jumpstarter(files: Files) -> Case:
    parts = (only_file(files, f"*/{part}/*") for part in ("train", "test", "test_label"))
    arrays = (np.loadtxt(io.BytesIO(part), delimiter=",") for part in parts)
    return Case(*_with_clock(*arrays, step="5min"))


class _ArrayUnpickler(pickle.Unpickler):
    """A pickle can call whatever it names, so it may name only what makes an array."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ARRAY_PARTS:
            raise ValueError(f"The file should hold only an array, but names {module}.{name}.")
        return _ARRAY_PARTS[module, name]


def _unpickle_array(content: bytes) -> np.ndarray:
    array = _ArrayUnpickler(io.BytesIO(content)).load()
    if not (isinstance(array, np.ndarray) and array.dtype.kind in "biuf"):
        raise ValueError("The file should hold only an array of numbers.")
    return array


def _with_clock(*arrays: np.ndarray, step: str) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series]:
    train, test, labels = arrays
    values = np.concatenate([train, test]).astype(np.float32)
    index = pd.date_range(_NOMINAL_START, periods=len(values), freq=step, name="time", unit="us")
    X = pd.DataFrame(values, index, [_name(column + 1) for column in range(values.shape[1])])
    later = X.iloc[len(train) :]
    return X.iloc[: len(train)], later, pd.Series(labels, later.index, "Int8", name="label")


def _name(number: int) -> str:
    return f"m{number:02d}"

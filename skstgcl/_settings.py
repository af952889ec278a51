"""The detector's parameters, checked once and put in the form that a fit needs."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd

from skstgcl._scoring.devices import choose_device
from skstgcl._validation.kinds import KINDS
from skstgcl._validation.names import Name

MAX_WINDOW_LENGTH = 1024
MAX_HEADS = 64
MAX_CHANNELS = 1024


@dataclass(frozen=True)
class Settings:
    architecture: str
    window_length: int
    n_heads: int
    hidden_channels: int
    metric_kinds: dict[Name, str] | None  # overrides; None where names are not read
    scale_to_zero: list[str]
    false_alarm_rate: float | pd.Timedelta
    drift_horizon: int | pd.Timedelta
    calls: list[tuple[str, str]]
    n_nodes: int | None
    max_epochs: int
    learning_rate: float
    callbacks: list[Any]
    device: str
    seed: int | None
    verbose: int

    @classmethod
    def check(cls, architecture: str, params: dict[str, Any]) -> Self:
        def require(name: str, is_valid: bool, expected: str) -> Any:
            if not is_valid:
                raise ValueError(f"{name} must be {expected}, not {params[name]!r}.")
            return params[name]

        def integer(name: str, least: int, most: float = np.inf) -> int:
            bounds = f"of {least} or more" if most == np.inf else f"from {least} to {most}"
            return int(require(name, is_count(params[name], least, most), f"an integer {bounds}"))

        def number(name: str, most: float, expected: str) -> float:
            value = params[name]
            return float(
                require(name, isinstance(value, Real) and 0 < float(value) <= most, expected)
            )

        if not (isinstance(params["contamination"], str) and params["contamination"] == "auto"):
            number("contamination", 0.5, "'auto' or a number in (0, 0.5]")
        callbacks = params["callbacks"]
        require("callbacks", isinstance(callbacks, list | tuple | None), "a list of callbacks")
        require("verbose", isinstance(params["verbose"], Integral), "an integer or a boolean")
        return cls(
            architecture=architecture,
            window_length=integer("window_length", 1, MAX_WINDOW_LENGTH),
            n_heads=integer("n_heads", 1, MAX_HEADS),
            hidden_channels=integer("hidden_channels", 1, MAX_CHANNELS),
            metric_kinds=_read_kinds(params["metric_kinds"]),
            scale_to_zero=_read_services(params["scale_to_zero"]),
            false_alarm_rate=read_rate(params["false_alarm_rate"]),
            drift_horizon=read_duration("drift_horizon", params["drift_horizon"], 1),
            calls=read_calls(params["graph"]),
            n_nodes=None if params["n_nodes"] is None else integer("n_nodes", 1),
            max_epochs=integer("max_epochs", 0),
            learning_rate=number("learning_rate", np.finfo(float).max, "a positive number"),
            callbacks=list(callbacks or ()),
            seed=_read_seed(params["random_state"]),
            verbose=int(params["verbose"]),
            device=choose_device(check_device(params["device"]), must_exist=True),
        )


def is_count(value: Any, least: int, most: float = np.inf) -> bool:
    return isinstance(value, int | np.integer) and value is not True and least <= int(value) <= most


def check_device(device: Any) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(device)):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    return str(device)


def read_duration(name: str, value: Any, least_rows: int) -> int | pd.Timedelta:
    if is_count(value, least_rows):
        return int(value)
    if isinstance(value, str | timedelta):
        duration = pd.to_timedelta(value, errors="coerce")
        if duration >= pd.Timedelta(milliseconds=1):
            return duration
    raise ValueError(
        f"{name} must be a duration such as '30min', or a number of rows of {least_rows} or more, "
        f"not {value!r}."
    )


def read_rate(rate: Any) -> float | pd.Timedelta:
    if isinstance(rate, Real) and 0 < float(rate) <= 0.1:
        return float(rate)
    if isinstance(rate, str | timedelta):
        span = pd.to_timedelta(rate, errors="coerce")
        if span >= pd.Timedelta(minutes=1):
            return span
    raise ValueError(
        "false_alarm_rate must be the time between false incidents, such as '7D', or a share of "
        f"the rows in (0, 0.1], not {rate!r}."
    )


def _read_kinds(kinds: Any) -> dict[Name, str] | None:
    if kinds is None or (isinstance(kinds, str) and kinds == "auto"):
        return None if kinds is None else {}
    if not (isinstance(kinds, Mapping) and all(kind in KINDS for kind in kinds.values())):
        raise ValueError(
            f"metric_kinds must be 'auto', None, or a dict from metric to one of {KINDS}, "
            f"not {kinds!r}."
        )
    return dict(kinds)


def _read_services(services: Any) -> list[str]:
    if isinstance(services, str) or not isinstance(services, Collection | None):
        raise ValueError(f"scale_to_zero must be a list of services, not {services!r}.")
    return [] if services is None else sorted(map(str, services))


def read_calls(graph: Any) -> list[tuple[str, str]]:
    if graph is None:
        return []
    if {"source", "target"} <= set(getattr(graph, "columns", ())):
        calls = list(zip(graph["source"], graph["target"], strict=True))
    elif isinstance(graph, list | tuple) and all(map(_is_pair, graph)):
        calls = list(graph)
    else:
        raise ValueError(
            "graph must be a frame with the columns 'source' (caller) and 'target', or a list of "
            "(caller, callee) pairs."
        )
    if any(pd.isna(name) for call in calls for name in call):
        raise ValueError("graph has a missing source or target. Drop those rows.")
    return sorted({(str(caller), str(callee)) for caller, callee in calls if caller != callee})


def _is_pair(call: Any) -> bool:
    return (
        isinstance(call, list | tuple) and len(call) == 2 and all(map(pd.api.types.is_scalar, call))
    )


def _read_seed(random_state: Any) -> int | None:
    if random_state is None or is_count(random_state, 0):
        return random_state
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8))
    raise ValueError(
        f"random_state must be None, an integer of 0 or more, or a NumPy generator, "
        f"not {random_state!r}."
    )

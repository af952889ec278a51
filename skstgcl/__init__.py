"""Anomaly detection for cloud service metrics, as a scikit-learn estimator."""

import importlib
from typing import TYPE_CHECKING, Any

from skstgcl._version import __version__

if TYPE_CHECKING:
    from skstgcl.detector import AdaptiveSTGraphDetector
    from skstgcl.grouped import GroupedDetector

__all__ = ["AdaptiveSTGraphDetector", "GroupedDetector", "__version__"]

_ESTIMATORS = {"AdaptiveSTGraphDetector": "detector", "GroupedDetector": "grouped"}
_SUBMODULES = {
    "baselines",
    "dask",
    "datasets",
    "grouped",
    "io",
    "metrics",
    "model_selection",
    "plotting",
    "report",
    "sktime",
    "streaming",
}


def __getattr__(name: str) -> Any:
    # scikit-learn, torch and sktime each take seconds to load, which `skstgcl --help` must not.
    if name in _ESTIMATORS:
        return getattr(importlib.import_module(f"{__name__}.{_ESTIMATORS[name]}"), name)
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_ESTIMATORS, *_SUBMODULES})

"""Anomaly detection for cloud service metrics, as a scikit-learn estimator."""

# scikit-learn, torch and sktime each take seconds to load, which `skstgcl --help` must not.
__lazy_modules__ = ["skstgcl.detector", "skstgcl.feedback", "skstgcl.grouped"]

import importlib
from types import ModuleType

from skstgcl._version import __version__
from skstgcl.detector import AdaptiveSTGraphDetector
from skstgcl.feedback import Feedback
from skstgcl.grouped import GroupedDetector

__all__ = ["AdaptiveSTGraphDetector", "Feedback", "GroupedDetector", "__version__"]

_SUBMODULES = {
    "baselines",
    "dask",
    "datasets",
    "feedback",
    "grouped",
    "io",
    "metrics",
    "model_selection",
    "plotting",
    "report",
    "sktime",
    "streaming",
}


def __getattr__(name: str) -> ModuleType:
    # Python 3.12 would run lazy imports at once, and these need libraries that a fit does not.
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBMODULES})

"""Anomaly detection for cloud service metrics, as a scikit-learn estimator."""

import importlib
from types import ModuleType

from skstgcl._version import __version__
from skstgcl.detector import AdaptiveSTGraphDetector

__all__ = ["AdaptiveSTGraphDetector", "__version__"]

_SUBMODULES = {"datasets", "metrics", "model_selection", "nn", "plotting", "sktime", "streaming"}


def __getattr__(name: str) -> ModuleType:
    # Some of these load torch or sktime, which takes seconds.
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

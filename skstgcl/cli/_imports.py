"""Loading the libraries, which takes most of a short command's time."""

import atexit
import gc
import importlib
import sys
from types import ModuleType


def import_frozen(name: str) -> ModuleType:
    """Import a module, and keep the garbage collector away from all that it creates.

    The libraries make some 700,000 objects that never become garbage. Python would search them
    again and again while they load.
    """
    if name in sys.modules:
        return sys.modules[name]
    gc.collect()  # or what is garbage now would be kept too
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        atexit.register(gc.unfreeze)  # or torch's Triton would report them as leaks
        gc.enable()


def import_network() -> None:
    """Ahead of the detector's own import, but after the input is read, so that errors come soon."""
    import_frozen("skstgcl.nn")

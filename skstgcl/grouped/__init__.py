"""One detector for each group of services, in parallel."""

from skstgcl.grouped._detector import GroupedDetector
from skstgcl.grouped._stream import GroupedStream

__all__ = ["GroupedDetector", "GroupedStream"]

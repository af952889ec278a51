"""The unit that a metric's name gives."""

import re
from functools import lru_cache

from skstgcl._validation.names import Name, words_of

_UNITS = {  # the first that matches whole words decides
    "percent": "percent|percentage|pct",
    "ratio": "ratio|fraction|share",
    "share": "utili[sz]ation|cpuutilization",  # out of 1 or out of 100
    "bytes": "bytes?|bandwidth|network|freeable memory|free storage space",
    "per second": "per (second|sec)|rps|qps|tps",
    "milliseconds": "milliseconds|millis|ms",
    "seconds": "seconds|s$",
    "rate": "rate",  # for each second, or for each request
    "total": "total$",
}
_PATTERNS = {unit: re.compile(rf"\b(?:{words})\b") for unit, words in _UNITS.items()}
SHARES = ("percent", "ratio", "share")


@lru_cache(maxsize=1024)
def unit_of(name: Name) -> str:
    """An empty string where the name gives none."""
    words = words_of(str(name).replace("%", " percent"))
    return next((unit for unit, pattern in _PATTERNS.items() if pattern.search(words)), "")

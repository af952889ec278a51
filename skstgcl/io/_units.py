"""Units in cells. Grafana rescales each cell, so one series may hold 950 ms and 1.2 s."""

import re
import unicodedata

_MILLISECONDS = {
    "ns": 1e-6,
    "μs": 1e-3,
    "us": 1e-3,
    "ms": 1.0,
    "s": 1e3,
    "sec": 1e3,
    "second": 1e3,
    "min": 6e4,
    "minute": 6e4,
    "h": 3.6e6,
    "hour": 3.6e6,
    "d": 8.64e7,
    "day": 8.64e7,
    "week": 6.048e8,
    "year": 3.15569e10,
}
_POWERS = {"k": 1, "K": 1, "M": 2, "Mil": 2, "G": 3, "B": 3, "Bil": 3, "T": 4, "Tri": 4, "P": 5}
_DATA = re.compile(r"(?:([kKMGTP])(i?))?(B|b)(?:ytes?|its?)?(/s|ps)?")
_COUNT = re.compile(r"(Mil|Bil|Tri|[kKMGTP]|B(?= ))(i?)(?: (.+))?")

RESCALED = {"ms", "B", "b", "B/s", "b/s"}


def base_unit(unit: str) -> tuple[float, str]:
    """The factor to a unit that does not depend on the file, and that unit's name."""
    unit = unicodedata.normalize("NFKC", unit)
    for spelling in (unit, unit.lower().removesuffix("s") if len(unit) > 2 else unit):
        if spelling in _MILLISECONDS:
            return _MILLISECONDS[spelling], "ms"
    if match := _DATA.fullmatch(unit):
        base = match[3] + "/s" * bool(match[4])
    elif match := _COUNT.fullmatch(unit):
        base = match[3] or ""
    else:
        return 1.0, unit
    return float((1024 if match[2] else 1000) ** _POWERS.get(match[1], 0)), base

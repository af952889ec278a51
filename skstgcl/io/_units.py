"""Units in cells. Grafana rescales each cell, so one series may hold 950 ms and 1.2 s."""

import re
import unicodedata

_MILLISECONDS = {"ns": 1e-6, "μs": 1e-3, "us": 1e-3, "ms": 1, "s": 1e3, "h": 3.6e6, "d": 8.64e7}
_MILLISECONDS |= {"nanosecond": 1e-6, "microsecond": 1e-3, "millisecond": 1, "second": 1e3}
_MILLISECONDS |= {"sec": 1e3, "min": 6e4, "minute": 6e4, "hour": 3.6e6, "day": 8.64e7}
_MILLISECONDS |= {"week": 6.048e8, "month": 2.629746e9, "year": 3.15569e10}
_POWERS = {"n": -3, "μ": -2, "m": -1, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5}
_POWERS |= {"Mil": 2, "B": 3, "Bil": 3, "Tri": 4}
_DATA = re.compile(r"(?:([kKMGTP])(i?))?(B|b)(?:ytes?|its?)?(/s|ps)?")
_COUNT = re.compile(r"(Mil|Bil|Tri|[kKMGTP]|B(?= ))(i?)(?: (.+))?")
# Only before a known unit is a letter a prefix: "Pods" are not 10^15 "ods".
_PREFIXED = re.compile(
    r"([nμmkKMGTP])(i?)((?:B|p|c|H|io|rd|wr|req|msg|ops?|packets?|events?)/(?:s|sec|m|min)"
    r"|pps|rps|ops|iops|req|FLOPS?|cores?|Hz|Wh?|VA?|Ah?|J|Ω|Pa|bar|g|m|L)"
)
_UNSCALED_IN_FORMAT_1 = f"{_PREFIXED.pattern}|(?i:((nano|micro|milli)second|month)s?)"
RESCALED = {"ms", "B", "b", "B/s", "b/s"}


def base_unit(unit: str, drops_prefixes: bool = False) -> tuple[float, str]:
    """The factor to a unit that does not depend on the file, and that unit's name."""
    unit = unicodedata.normalize("NFKC", unit)
    if drops_prefixes and re.fullmatch(_UNSCALED_IN_FORMAT_1, unit) and not _DATA.fullmatch(unit):
        return 1.0, unit
    for spelling in (unit, unit.lower().removesuffix("s") if len(unit) > 2 else unit):
        if spelling in _MILLISECONDS:
            return _MILLISECONDS[spelling], "ms"
    if match := _DATA.fullmatch(unit):
        base = match[3] + "/s" * bool(match[4])
    elif match := _COUNT.fullmatch(unit) or _PREFIXED.fullmatch(unit):
        base = match[3] or ""
    else:
        return 1.0, unit
    return float((1024 if match[2] else 1000) ** _POWERS.get(match[1], 0)), base


def duration(cell: str, mark: str) -> tuple[float, str] | None:
    """The milliseconds of a cell in several parts, such as "1 minute, 5 seconds" or "1h30m"."""
    part = rf"(\d+(?:[{mark}]\d+)?)\s*([^\W\d]+),?\s*"
    if not re.fullmatch(f"(?:{part})+", cell):
        return None
    parts = [(n, *base_unit("min" if unit == "m" else unit)) for n, unit in re.findall(part, cell)]
    if any(base != "ms" for *_, base in parts):
        return None
    return sum(float(number.replace(",", ".")) * factor for number, factor, _ in parts), "ms"

"""A time column to microseconds since the epoch, in one zone or on the wall clock."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from skstgcl.io._blocks import in_blocks
from skstgcl.io._cells import as_text, cast, cells_of, encode, first_cell, may_have, place
from skstgcl.io._numbers import read_numbers
from skstgcl.io._options import Options

SECOND = 1_000_000
_HOUR = 3600 * SECOND
_STRAY_GAP = 180 * 24 * _HOUR
_NO_TIME = np.iinfo(np.int64).min
_EPOCH_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
_PLAUSIBLE_EPOCH = (6.3e8 * SECOND, 4.1e9 * SECOND)  # 1990 to 2100
_OFFSET = r"(?i):\d\d(?:[.,]\d+)?\s*(?:[ap]m)?\s*(?:Z|UTC|GMT|[-+]\d\d?(?::?\d\d)?)$"
_SHORT_DATE = r"^(?P<first>\d\d)/(?P<month>\d\d?)/(?P<last>\d\d)\b"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}),?(\s|T|$)"
# dateutil fills in a missing year, and ignores or misreads a zone such as EST.
_SAFE_IN_WORDS = r"(?i)^.*\b\d{4}\b.*(?:\d|[ap]m|\dZ|UTC|GMT)$"


@dataclass(frozen=True)
class Times:
    stamps: np.ndarray  # instants if there is a zone, else wall time
    zone: str | None
    dayfirst: bool | None = None
    repeat: np.ndarray | None = None  # what to add if a row is in the second run of an hour

    def label(self, stamps: Any) -> pd.DatetimeIndex:
        index = pd.DatetimeIndex(np.asarray(stamps).astype("datetime64[us]"), name="time")
        return index if self.zone is None else index.tz_localize("UTC").tz_convert(self.zone)

    def stamp(self, time: Any) -> int:
        time = pd.Timestamp(time)
        if time.tz is not None and self.zone is None:
            raise ValueError(f"{time} has a zone, but the table's times have none. Leave it out.")
        return int(_stamps(pd.DatetimeIndex([time], tz=time.tz or self.zone))[0])

    def of_series(self, rows: Any) -> np.ndarray:
        """One series' stamps. Its order tells the two runs of an hour apart when clocks go back."""
        stamps = self.stamps[rows]
        if self.repeat is None or not (repeat := self.repeat[rows]).any():
            return stamps
        forward = slice(None, None, -1 if np.median(np.diff(stamps, append=stamps[-1])) < 0 else 1)
        twice = np.flatnonzero(repeat)[forward]
        wall = stamps[twice]
        latest = np.maximum.accumulate(np.r_[_NO_TIME, wall[:-1]])
        is_second = wall <= latest
        is_second[1:] |= (wall < latest)[:-1] & (np.diff(wall) < _HOUR)  # jitter at the hour's end
        if not is_second.any() and wall[0] == stamps.min() and wall[-1] < stamps.max():
            is_second[:] = True
        stamps = stamps.copy()
        stamps[twice] += repeat[twice] * is_second
        return stamps


def read_times(column: pd.Series, options: Options) -> Times:
    times = _parse(column, options)
    if times.zone is None and re.search(r"(?i)(utc|gmt)(?!\s*[-+])", str(column.name)):
        times = replace(times, zone="UTC")
    own = options.timezone or times.zone
    zone = options.earlier.get("zone", own)
    if (zone is None) != (times.zone is None) and options.timezone is None:
        zoneless = "this table's" if zone else "the training data's"
        raise ValueError(
            f"Only one of this table and the training data has a time zone. Name the zone of "
            f"{zoneless} times, as in `timezone='UTC'`."
        )
    if zone is not None and times.zone is None:
        times = _localize(times, str(own), column)
    elif zone is None and times.zone is not None:
        wall = replace(times, zone=own).label(times.stamps).tz_localize(None)
        times = replace(times, stamps=_stamps(wall))
    return replace(times, zone=zone)


def refuse_strays(times: Times, index: pd.Index, open_ends: tuple[bool, bool]) -> None:
    """A mistyped year or a zero epoch lies far from all other rows."""
    if np.ptp(times.stamps) <= _STRAY_GAP:
        return
    stamps = distinct(times.stamps)
    gaps = np.diff(stamps)
    if len(gaps) < 2:
        return
    for gap in np.flatnonzero(gaps > max(_STRAY_GAP, 20 * np.quantile(gaps, 0.5, method="lower"))):
        is_late = bool(gap + 1 > len(stamps) / 2)
        if open_ends[is_late] and min(gap + 1, len(gaps) - gap) <= max(1, len(stamps) // 10):
            stray, near = (gap + 1, gap) if is_late else (gap, gap + 1)
            where = place(index, int(np.argmax(times.stamps == stamps[stray])))
            far, close = times.label(stamps[[stray, near]])
            option = "end" if is_late else "start"
            raise ValueError(
                f"The time {far} in {where} is {abs(far - close).days:,} days from the rest. Pass "
                f"`{option}='{close}'` to leave it out, or `{option}='{far}'` to keep it."
            )


def distinct(stamps: np.ndarray) -> np.ndarray:
    """Sorted. np.unique hashes first, which is ten times slower on many different times."""
    stamps = np.sort(stamps)
    return stamps[np.append(True, stamps[1:] != stamps[:-1])]


def _parse(column: pd.Series, options: Options) -> Times:
    if column.dtype.kind == "M" and isinstance(column.iloc[0], pd.Timestamp):
        zone = column.dt.tz and pa.timestamp("us", column.dt.tz).tz
        return Times(column.to_numpy("datetime64[us]").view(np.int64), zone)
    if column.dtype.kind in "iuf" and options.time_format in (None, *_EPOCH_UNITS):
        return Times(_from_epoch(column.to_numpy(), column, options.time_format), "UTC")
    if not options.time_format and (times := _from_iso(column)):
        return times
    text = as_text(column)
    if options.time_format and options.time_format not in _EPOCH_UNITS:
        index = pd.to_datetime(
            text.to_numpy(), format=options.time_format, errors="coerce", utc=True
        )
        if not index.hasnans:
            return Times(_stamps(index), "UTC" if "%z" in options.time_format.lower() else None)
        if "time_format" in options.given:
            raise ValueError(f"{first_cell(text, index.isna())} does not fit `time_format`.")
    if not re.fullmatch(r"-?\d+([.,]\d+)?([eE]\+?\d+)?", text.iloc[0]):
        return _from_text(text, options)
    if re.fullmatch(r"\d[.,]\d{1,6}E\+\d\d", text.iloc[0]):
        raise ValueError(
            f"{first_cell(text, [True])} is an epoch time that a spreadsheet has rounded. Use the "
            "original export, or format the column as whole numbers before saving."
        )
    numbers = read_numbers(text, "," if may_have(pa.array(text), ",") else ".")
    if (is_odd := ~np.isfinite(numbers.values)).any():
        raise ValueError(f"{first_cell(text, is_odd)} is not an epoch time. Remove that row.")
    return Times(_from_epoch(numbers.values, text, options.time_format), "UTC")


def _from_iso(column: pd.Series) -> Times | None:
    cells = cells_of(column)
    kinds = (pa.timestamp("us", zone) for zone in (None, "UTC"))
    if (kind := next((k for k in kinds if cast(cells[:1], k) is not None), None)) is None:
        return None
    stamps = np.empty(len(cells), np.int64)

    def read(block: slice) -> bool:
        if (parsed := cast(cells[block], kind)) is not None:
            stamps[block] = parsed.view(np.int64)
        return parsed is not None

    return Times(stamps, kind.tz) if all(in_blocks(read, len(cells))) else None


def _from_epoch(numbers: np.ndarray, text: pd.Series, unit: str | None) -> np.ndarray:
    sizes, factors = [1e11, 1e14, 1e17], [*_EPOCH_UNITS.values()]
    least, most = numbers.min(), numbers.max()
    small, large = np.searchsorted(sizes, [least, most])
    by_size = np.take(factors, small if small == large else np.searchsorted(sizes, numbers))
    stamps = np.multiply(numbers, _EPOCH_UNITS.get(str(unit), by_size), dtype=np.float64)
    is_odd = (stamps < _PLAUSIBLE_EPOCH[0]) | (stamps > _PLAUSIBLE_EPOCH[1])
    if is_odd.any() and (unit in _EPOCH_UNITS or is_odd.mean() < 0.5):
        is_odd = np.abs(stamps) > 9e15  # past the year 2250; the others are left to refuse_strays
    if unit is None and least > 2e9 and most < 2.1e9:  # 2026011510: an hour?
        hours = pd.unique(numbers).astype(np.int64).astype(str)
        is_odd |= pd.to_datetime(hours, format="%Y%m%d%H", errors="coerce").notna().all()
    if is_odd.any():
        raise ValueError(
            f"{first_cell(text, is_odd)} is no plausible epoch time. Save the times as dates, or "
            "pass their unit or format, as in `time_format='s'` or `time_format='%Y%m%d%H%M'`."
        )
    whole = stamps.view(np.int64)  # rounded in place
    in_blocks(lambda at: np.copyto(whole[at], np.rint(stamps[at]), "unsafe"), len(stamps))
    return whole


def _from_text(column: pd.Series, options: Options) -> Times:
    codes, text = encode(column)
    if options.dayfirst is None and _year_may_be_first(text):
        raise ValueError(
            f"{first_cell(column, codes == 0)} may have the year first or last. Pass "
            "`dayfirst=True` or `dayfirst=False` if it is last, else the format, as in "
            "`time_format='%y/%m/%d %H:%M'`."
        )
    for odd, plain in [
        (r"[\s\p{Z}@]+", " "),
        (r"(?:UTC|GMT) ?([-+]\d)", r"\1"),
        (r"([-+]\d{4}) (?:[A-Z]+|\(.*\))$", r"\1"),
        (r"^(\d\d?[/.]\d\d?[/.])(\d\d)\b", r"\120\2"),
        (r"^(\d\d?)\.(\d\d?)\.(\d{4}),?", r"\3-\2-\1"),  # dots mean day first everywhere
    ]:
        text = text.str.replace(odd, plain, regex=True)
    is_zoned = text.str.contains(_OFFSET).to_numpy(bool)

    orders: dict[bool | None, pd.Series] = {None: text}
    if text.str.contains(_YEAR_LAST.replace("(", "(?:")).any():
        orders = {
            True: text.str.replace(_YEAR_LAST, r"\3-\2-\1\4", regex=True),
            False: text.str.replace(_YEAR_LAST, r"\3-\1-\2\4", regex=True),
        }
    read = {order: _from_dates(dates, is_zoned) for order, dates in orders.items()}
    dayfirst = min(read, key=lambda o: ((read[o] == _NO_TIME).sum(), o != options.dayfirst))
    stamps = read.pop(dayfirst)
    if (stamps == _NO_TIME).any():
        raise ValueError(
            f"{first_cell(column, (stamps == _NO_TIME)[codes])} is not a date and time. Remove "
            "that row, or pass the format, as in `time_format='%d %b %y %H:%M'`."
        )
    for other in read.values():
        if options.dayfirst is None and (other != _NO_TIME).all():
            if (other != stamps).any():
                raise ValueError(
                    f"{first_cell(column, (other != stamps)[codes])} may have the day or the month "
                    "first. Pass `dayfirst=True` or `dayfirst=False`."
                )
            dayfirst = None
    if is_zoned.any() and not is_zoned.all():
        if options.timezone is None:
            raise ValueError(
                f"{first_cell(column, ~is_zoned[codes])} has no zone, but other times have one. "
                "Name its zone, as in `timezone='UTC'`."
            )
        zoneless = ~is_zoned[codes]
        local = _localize(Times(stamps[codes][zoneless], None), options.timezone, column[zoneless])
        stamps[codes[zoneless]] = local.stamps
    return Times(stamps[codes], "UTC" if is_zoned.any() else None, dayfirst)


def _year_may_be_first(text: pd.Series) -> bool:
    """As in 26/01/15. Of the two ends, the one that changes more often is no year."""
    if not re.match(_SHORT_DATE, text.iloc[0]):
        return False
    first, month, last = text.str.extract(_SHORT_DATE).astype(float).T.to_numpy()
    return bool(((month <= 12) & (last <= 31)).all()) and len(set(first)) <= len(set(last))


def _from_dates(text: pd.Series, is_zoned: np.ndarray) -> np.ndarray:
    stamps = np.full(len(text), _NO_TIME)
    # dateutil would also swap an impossible month with the day.
    is_safe = text.str.contains(_SAFE_IN_WORDS) & ~text.str.contains(r"^\d{4}.(?:1[3-9]|[23]\d)\D")
    for form, is_fit in [("ISO8601", text.str.contains(r"^\d")), ("mixed", is_safe)]:
        for group in (is_zoned, ~is_zoned):  # pandas 2 lends an offset to the times after it
            rows = group & is_fit.to_numpy(bool) & (stamps == _NO_TIME)
            parsed = pd.to_datetime(text[rows].to_numpy(), format=form, errors="coerce", utc=True)
            stamps[rows] = _stamps(parsed)
    return stamps


def _localize(times: Times, zone: str, column: pd.Series) -> Times:
    codes, uniques = pd.factorize(times.stamps)
    first, second = (
        _stamps(times.label(uniques).tz_localize(zone, np.full(len(uniques), is_first), "NaT"))
        for is_first in (True, False)
    )
    if (first == _NO_TIME).any():
        raise ValueError(
            f"{first_cell(column, (first == _NO_TIME)[codes])} does not exist in {zone}, whose "
            "clocks skipped it. Check `timezone`."
        )
    repeat = (second - first)[codes] if (second != first).any() else None
    return replace(times, stamps=first[codes], zone=zone, repeat=repeat)


def _stamps(index: pd.DatetimeIndex) -> np.ndarray:
    return index.as_unit("us").asi8

"""A time column to microseconds since the epoch, in one zone or on the wall clock."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from skstgcl.io._cells import as_text, cast, refuse
from skstgcl.io._numbers import read_numbers
from skstgcl.io._options import Options

SECOND = 1_000_000
DAY = 86_400 * SECOND
TIME_START = r"\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d{10,19}\b"
TIME_CELL = re.compile(rf'[\s"]*(?:{TIME_START})')
_NO_TIME = np.iinfo(np.int64).min
_EPOCH_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
_OFFSET = r"(?i):\d\d(?:[.,]\d+)?\s*(?:[ap]m\s*)?(?:Z|UTC|GMT|[-+]\d\d?(?::?\d\d)?)$"
_SHORT_DATE = r"^(?P<first>\d\d)/(?P<month>\d\d?)/(?P<last>\d\d)\b"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}),?(\s|T|$)"
# dateutil fills in a missing year, and ignores or misreads a zone such as EST.
_SAFE_IN_WORDS = r"(?i)^.*\b\d{4}\b.*(?:\d|[ap]m|\dZ|UTC|GMT)$"
_PLAINER = {
    r"[\s\p{Z}@]+": " ",
    r"(?:UTC|GMT) ?([-+]\d)": r"\1",
    r"([-+]\d{4}) (?:[A-Z]+|\(.*\))$": r"\1",
    r"^(\d\d?[/.]\d\d?[/.])(\d\d)\b": r"\120\2",
    r"^(\d\d?)\.(\d\d?)\.(\d{4}),?": r"\3-\2-\1",  # dots mean day first everywhere
}


class Times(NamedTuple):
    stamps: np.ndarray  # instants if there is a zone, else wall time
    zone: str | None
    dayfirst: bool | None = None
    repeat: np.ndarray | None = None  # what to add if a row is in the second run of an hour

    def label(self, stamps: Any) -> pd.DatetimeIndex:
        index = pd.DatetimeIndex(np.asarray(stamps).view("datetime64[us]"), name="time")
        return index if self.zone is None else index.tz_localize("UTC").tz_convert(self.zone)

    def of_series(self, rows: np.ndarray) -> np.ndarray:
        """One series' stamps. Its order tells the two runs of an hour apart when clocks go back."""
        stamps = self.stamps[rows]
        if self.repeat is not None and (repeat := self.repeat[rows]).any():
            is_newest_first = np.median(np.diff(stamps, append=stamps[-1])) < 0
            twice = np.flatnonzero(repeat)[:: -1 if is_newest_first else 1]
            wall = stamps[twice]
            went_back = pd.Series(wall).diff().le(0).groupby(wall // DAY).cummax().to_numpy()
            begins_there = wall[0] == stamps.min() and wall[-1] < stamps.max()
            stamps[twice] += repeat[twice] * (went_back if went_back.any() else begins_there)
        return stamps


def read_times(column: pd.Series, options: Options) -> Times:
    times = _parse(column, options)
    if times.zone is None and re.search(r"(?i)(utc|gmt)(?!\s*[-+])", str(column.name)):
        times = times._replace(zone="UTC")
    own = options.timezone or times.zone
    zone = options.earlier.get("zone", own)
    if (zone is None) != (times.zone is None) and options.timezone is None:
        advice = "Name the zone of the other's times, as in `timezone='UTC'`."
        raise ValueError(f"Only one of this table and the training data has a time zone. {advice}")
    if zone is not None and times.zone is None:
        times = _localize(times, str(own), column)
    elif zone is None and times.zone is not None:
        wall = times._replace(zone=own).label(times.stamps).tz_localize(None)
        times = times._replace(stamps=_stamps(wall))
    return times._replace(zone=zone)


def distinct(stamps: np.ndarray) -> np.ndarray:
    """Sorted. np.unique hashes first, which is ten times slower on many different times."""
    stamps = np.sort(stamps)
    return stamps[np.append(True, stamps[1:] != stamps[:-1])]


def epoch_stamps(numbers: np.ndarray) -> np.ndarray:
    """From seconds to nanoseconds, which their size tells apart."""
    return numbers * np.take([*_EPOCH_UNITS.values()], np.searchsorted([1e11, 1e14, 1e17], numbers))


def _parse(column: pd.Series, options: Options) -> Times:
    form = options.time_format
    if column.dtype.kind == "M" and isinstance(column.iloc[0], pd.Timestamp):
        zone = column.dt.tz and pa.timestamp("us", column.dt.tz).tz
        return Times(column.to_numpy("datetime64[us]").view(np.int64), zone)
    if column.dtype.kind in "iuf" and form in (None, *_EPOCH_UNITS):
        return _from_epoch(column, None, form)
    text = as_text(column)
    zone = "UTC" if re.search(_OFFSET, first := text.iloc[0].strip()) else None
    if not form and (iso := cast(text, pa.timestamp("ns", zone))) is not None:
        return Times(iso.view(np.int64) // 1000, zone)
    if form and form not in _EPOCH_UNITS:
        index = pd.to_datetime(text.str.strip().to_numpy(), format=form, errors="coerce", utc=True)
        if not index.hasnans:
            return Times(_stamps(index), "UTC" if "%z" in form.lower() else None)
        refuse(text, index.isna() & ("time_format" in options.given), "does not fit `time_format`.")
    if re.fullmatch(r"\d[.,]\d{1,6}E\+\d\d", first):
        refuse(text, True, "is an epoch time that a spreadsheet has rounded. Use the original.")
    if groups := re.fullmatch(r"\d{1,3}([\s,.'])\d{3}(\1\d{3}){2,}([.,]\d+)?", first):
        return _from_epoch(text, "," if "." in groups[1] or "," in (groups[3] or "") else ".", form)
    if re.fullmatch(r"-?\d+([.,]\d+)?([eE]\+?\d+)?", first):
        return _from_epoch(text, "," if text.head(100).str.contains(",").any() else ".", form)
    return _from_text(text.str.strip(), options)


def _from_epoch(column: pd.Series, decimal: str | None, unit: str | None) -> Times:
    numbers = read_numbers(column, decimal).values
    refuse(column, ~np.isfinite(numbers), "is not an epoch time. Remove that row.")
    stamps = numbers * _EPOCH_UNITS[unit] if unit in _EPOCH_UNITS else epoch_stamps(numbers)
    is_odd = (stamps < 6.3e8 * SECOND) | (stamps > 4.1e9 * SECOND)  # outside 1990 to 2100
    if unit in _EPOCH_UNITS or is_odd.mean() < 0.5:
        is_odd = np.abs(stamps) > 9e15  # past the year 2250; the others are refused as strays
    if unit is None and numbers.min() > 2e9 and numbers.max() < 2.1e9:  # 2026011510: an hour?
        hours = pd.unique(numbers).astype(np.int64).astype(str)
        is_odd |= pd.to_datetime(hours, format="%Y%m%d%H", errors="coerce").notna().all()
    advice = "Pass the unit or the format, as in `time_format='s'` or `time_format='%Y%m%d%H%M'`."
    if 30_000 < numbers.min() <= numbers.max() < 80_000:  # 1982 to 2119
        advice = "If a spreadsheet counted days there, format the column as dates and save again."
    refuse(column, is_odd, f"is no plausible epoch time. {advice}")
    return Times(np.rint(stamps).astype(np.int64), "UTC")


def _from_text(column: pd.Series, options: Options) -> Times:
    plain = text = column.drop_duplicates()
    order, form = "`dayfirst=True` or `dayfirst=False`", "as in `time_format='%y/%m/%d %H:%M'`"
    if options.dayfirst is None and re.match(_SHORT_DATE, text.iloc[0]) and _may_be_ymd(text):
        refuse(text, True, f"may have the year first or last. Pass {order}, or the format, {form}.")
    for odd, usual in _PLAINER.items():
        plain = plain.str.replace(odd, usual, regex=True)
    is_zoned = plain.str.contains(_OFFSET).to_numpy(bool)
    read = {
        dayfirst: _from_dates(plain.str.replace(_YEAR_LAST, iso, regex=True))
        for dayfirst, iso in [(True, r"\3-\2-\1\4"), (False, r"\3-\1-\2\4")]
    }
    dayfirst = min(read, key=lambda o: ((read[o] == _NO_TIME).sum(), o != options.dayfirst))
    stamps, is_proven = read[dayfirst], (read[not dayfirst] == _NO_TIME).any()
    refuse(text, stamps == _NO_TIME, f"is not a date. Remove that row, or pass the format, {form}.")
    if options.dayfirst is None and not is_proven:
        refuse(text, read[True] != read[False], f"may have the day or month first. Pass {order}.")
    if is_zoned.any() and options.timezone is None:
        refuse(text, ~is_zoned, "has no zone, but others have. Name it, as in `timezone='UTC'`.")
    elif is_zoned.any():
        wall = Times(stamps[~is_zoned], None)
        stamps[~is_zoned] = _localize(wall, options.timezone, text[~is_zoned]).stamps
    zone = "UTC" if is_zoned.any() else None
    return Times(stamps[pd.factorize(column)[0]], zone, dayfirst if is_proven else None)


def _may_be_ymd(text: pd.Series) -> bool:
    """As in 26/01/15. Of the two ends, the one that changes more often is no year."""
    first, month, last = text.str.extract(_SHORT_DATE).astype(float).to_numpy().T
    return bool(((month <= 12) & (last <= 31)).all()) and len(set(first)) <= len(set(last))


def _from_dates(text: pd.Series) -> np.ndarray:
    stamps = np.full(len(text), _NO_TIME)
    # dateutil would also swap an impossible month with the day.
    is_safe = text.str.contains(_SAFE_IN_WORDS) & ~text.str.contains(r"^\d{4}.(?:1[3-9]|[23]\d)\D")
    is_safe &= text.str.len() < 100
    for form, is_fit in [("ISO8601", text.str.contains(r"^\d")), ("mixed", is_safe)]:
        rows = is_fit.to_numpy(bool) & (stamps == _NO_TIME)
        parsed = pd.to_datetime(text[rows].to_numpy(), format=form, errors="coerce", utc=True)
        stamps[rows] = _stamps(parsed)
    return stamps


def _localize(times: Times, zone: str, column: pd.Series) -> Times:
    wall, is_dst = times.label(times.stamps), np.ones(len(column), bool)
    first, second = (_stamps(wall.tz_localize(zone, run, "NaT")) for run in (is_dst, ~is_dst))
    refuse(column, first == _NO_TIME, f"does not exist in {zone}. Check `timezone`.")
    return Times(first, zone, times.dayfirst, second - first if (second != first).any() else None)


def _stamps(index: pd.DatetimeIndex) -> np.ndarray:
    return index.as_unit("us").asi8

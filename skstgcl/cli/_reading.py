"""FILE as a frame: an export, or the queries of a configuration file."""

import zlib
from pathlib import Path
from typing import Any

import pandas as pd

from skstgcl import AdaptiveSTGraphDetector
from skstgcl._frontend.files import read_columns
from skstgcl.io import read_metrics
from skstgcl.watch.clock import now
from skstgcl.watch.config import Config, read_config
from skstgcl.watch.feed import history, pieces
from skstgcl.watch.source import Source

_SCORED_SPAN = pd.Timedelta(days=1)
_OVERLAP_ROWS = 60  # on which another model warms up before it takes over


def source_of(file: Path, reading: dict[str, Any]) -> Source | None:
    if file.suffix.lower() != ".toml":
        return None
    if given := [name for name in reading if name not in ("start", "end")]:
        raise ValueError(f"`{given[0]}` is for exports. With {file}, that file sets the options.")
    return Source(read_config(file))


def read_history(file: Path, source: Source | None, reading: dict[str, Any]) -> pd.DataFrame:
    if source is None:
        return _read_export(file, **reading)
    frame = history(source, *_span(source, reading, source.config.history))
    if frame.empty:
        raise ValueError(f"{file}: no query finds a series. Try 'skstgcl watch --check'.")
    return frame


def read_rows(
    file: Path,
    source: Source | None,
    reading: dict[str, Any],
    detector: AdaptiveSTGraphDetector,
    scored_until: pd.Timestamp | None = None,
) -> pd.DataFrame:
    """To be scored. By default a server gives the last day, or what follows ``scored_until``."""
    if source is None:
        return _read_export(file, like=getattr(detector, "reading_", None), **reading)
    config = source.config
    start, end = _span(source, reading, min(config.history, _SCORED_SPAN))
    if scored_until is not None and reading.get("start") is None:
        resumed = min(_instant(scored_until, config), end) - _OVERLAP_ROWS * config.step
        start = max(resumed, end - config.history)
    after = start - pd.Timedelta(microseconds=1)
    frames = [frame for frame, _ in pieces(source, detector, after, end) if len(frame)]
    if not frames:
        raise ValueError(f"{file}: Prometheus has no scrapes from {start} to {end}.")
    return pd.concat(frames)


def read_spans(file: Path) -> pd.DataFrame:
    """From a CSV, or from incidents as JSON lines."""
    try:
        if file.read_bytes().lstrip()[:1] in (b"{", b""):
            spans = pd.read_json(file, lines=True, convert_dates=False, dtype=False)
            spans = (
                spans[["start", "end"]] if len(spans) else pd.DataFrame(columns=["start", "end"])
            )
        else:
            spans = read_columns(file, ["start", "end"])
        times = spans.astype(object).map(pd.Timestamp)
        if spans.isna().any(axis=None) or (times.start > times.end).any():
            raise ValueError
    except ValueError, KeyError, TypeError:
        raise ValueError(
            f"{file} must be a CSV or JSON lines in which each row has a start and a later end."
        ) from None
    # As text, a date stands for its whole day. Offsets, which text cannot mix, need an instant.
    return spans.astype(object).map(lambda text: t if (t := pd.Timestamp(text)).tz else text)


def read_maintenance(file: Path | None) -> list[tuple[Any, ...]]:
    """A line with no service holds for all."""
    if file is None:
        return []
    table = read_columns(file, ["start", "end"], optional=["service", "services"])
    return [(*line[:2], line[2] if line[2:] else None) for line in table.itertuples(index=False)]


def _read_export(file: Path, **reading: Any) -> pd.DataFrame:
    try:
        return read_metrics(file, **reading)
    except (ValueError, LookupError, EOFError, zlib.error) as error:
        raise ValueError(f"{file}: {error}") from error


def _span(
    source: Source, reading: dict[str, Any], length: pd.Timedelta
) -> tuple[pd.Timestamp, pd.Timestamp]:
    start, end = (reading.get(name) for name in ("start", "end"))
    newest = source.newest(now(source))
    # Rows that are yet to come would count as silent.
    end = newest if end is None else min(_instant(end, source.config), newest)
    start = end - length if start is None else _instant(start, source.config)
    if start.tz_convert("UTC").ceil(source.config.step) > end:
        raise ValueError(f"No step lies between `start` and the end, {end}.")
    return start, end


def _instant(time: Any, config: Config) -> pd.Timestamp:
    time = pd.Timestamp(time)
    return time if time.tz else time.tz_localize(config.reading.get("timezone", "UTC"))

"""``backtest``: what a watcher would have paged for in a past span."""

import sys
import warnings
from contextlib import ExitStack, redirect_stdout
from functools import cache
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from skstgcl._frontend.files import replacing
from skstgcl.cli._storage import check_output, load_verdicts
from skstgcl.feedback import Feedback
from skstgcl.watch.backtest.alerts import alerts_of
from skstgcl.watch.backtest.known import instant, judge, read_known
from skstgcl.watch.backtest.page import render
from skstgcl.watch.backtest.replay import Replay, replay
from skstgcl.watch.backtest.wording import Findings
from skstgcl.watch.clock import now
from skstgcl.watch.config import Config, read_config
from skstgcl.watch.source import Source

_USUAL_SPAN = pd.Timedelta(days=30)
_MOST_REMARKS = 10


def backtest(
    config: Path,
    start: str | None,
    end: str | None,
    incidents: Path | None,
    output: Path,
    verdicts: Path | None,
) -> None:
    check_output(output, config, incidents, verdicts)
    feedback = load_verdicts(verdicts)
    source = Source(settings := read_config(config))
    zone = settings.reading.get("timezone", "UTC")
    known = read_known(incidents, zone) if incidents else None
    first, last = _span(source, start, end, zone)

    outcome = _replay_with_progress(settings, first, last, zone, feedback)
    for remark in outcome.remarks[:_MOST_REMARKS]:
        warnings.warn(remark, stacklevel=2)
    if more := outcome.remarks[_MOST_REMARKS:]:
        warnings.warn(f"The report lists {len(more):,} more warnings.", stacklevel=2)
    alerts, watched = alerts_of(outcome.events, settings.delay), (outcome.fits[0], last)
    outcomes = None if known is None else [judge(each, alerts, *watched) for each in known]
    findings = Findings(outcome, alerts, outcomes, zone)
    print(findings.as_text(), flush=True)
    page = render(findings, source, config.name)
    with replacing(output) as file:
        file.write(page.encode(errors="replace"))
    print(f"saved {output}")


def _replay_with_progress(
    config: Config, first: pd.Timestamp, last: pd.Timestamp, zone: str, feedback: Feedback | None
) -> Replay:
    print(f"fitting on the history before {first.tz_convert(zone)}", file=sys.stderr)
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # what the first fit has read

        @cache
        def bar() -> tqdm:
            n_rows, pause = (last - first) // config.step, 0.5 if sys.stderr.isatty() else 30
            return stack.enter_context(tqdm(total=n_rows, unit="row", mininterval=pause))

        def show(row: pd.Timestamp, so_far: Replay) -> None:
            if so_far.fits:
                n_pages = sum(event.is_paging for event in so_far.events)
                bar().set_postfix_str(f"{row.tz_convert(zone):%Y-%m-%d}, pages: {n_pages}", False)
                bar().update((row - first) // config.step - bar().n)

        return replay(config, first, last, show, feedback)


def _span(
    source: Source, start: str | None, end: str | None, zone: str
) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The first and the last row. Rows that are yet to come would count as silent."""
    step, last = source.config.step, source.newest(now(source))
    if end:
        last = min(last, instant(end, zone, is_end=True).tz_convert("UTC").floor(step))
    first = (instant(start, zone).tz_convert("UTC") if start else last - _USUAL_SPAN).ceil(step)
    if first >= last:
        raise ValueError(f"--start must lie before the end, {last.tz_convert(zone)}.")
    return first, last

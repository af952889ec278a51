"""``watch``, ``accept`` and ``maintenance``."""

import logging
import signal
import sys
import warnings
from pathlib import Path

import pandas as pd

from skstgcl.watch import control, service
from skstgcl.watch.check import check as check_queries
from skstgcl.watch.clock import now
from skstgcl.watch.config import read_config
from skstgcl.watch.source import Source


def watch(config: Path, check: bool) -> None:
    settings = read_config(config)
    if not check:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        service.log.setLevel(logging.INFO)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        service.serve(settings)
        return
    source = Source(settings)
    findings = check_queries(source, now(source))
    if findings.summary:
        print(findings.summary, flush=True)
    for remark in findings.remarks:
        warnings.warn(remark, stacklevel=2)
    if findings.faults:
        raise ExceptionGroup("faults", [ValueError(fault) for fault in findings.faults])


def accept(config: Path, incident: str) -> None:
    print(control.accept(read_config(config), incident))


def maintenance(
    config: Path, services: list[str], start: str | None, end: str | None, cancel: bool
) -> None:
    settings, present = read_config(config), pd.Timestamp.now("UTC")
    if end is not None:
        print(control.plan_maintenance(settings, start, end, services, present))
    elif start is not None or (services and not cancel):
        raise ValueError("Say when the work ends, as in --end 2h or --end '2026-01-08 23:00'.")
    elif cancel:
        print(control.end_maintenance(settings, services, present))
    else:
        print(control.list_maintenance(settings, present))

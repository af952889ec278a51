"""``watch`` and ``accept``."""

import logging
import signal
import sys
import warnings
from pathlib import Path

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

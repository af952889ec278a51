"""``watch`` and ``accept``."""

import logging
import signal
import sys
import warnings
from pathlib import Path

import pandas as pd

from skstgcl.watch import service
from skstgcl.watch.check import check as check_queries
from skstgcl.watch.config import read_config


def watch(config: Path, check: bool) -> None:
    settings = read_config(config)
    if not check:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        service.log.setLevel(logging.INFO)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        service.serve(settings)
        return
    findings = check_queries(settings, pd.Timestamp.now("UTC"))
    if findings.summary:
        print(findings.summary, flush=True)
    for remark in findings.remarks:
        warnings.warn(remark, stacklevel=2)
    if findings.faults:
        raise ExceptionGroup("faults", [ValueError(fault) for fault in findings.faults])


def accept(config: Path, incident: str) -> None:
    print(service.accept(read_config(config), incident))

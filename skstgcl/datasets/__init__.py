"""Labelled data to try the detector on: simulated systems, and real cases to download."""

from skstgcl.datasets._cloud import make_cloud_metrics
from skstgcl.datasets._real import (
    fetch_asd,
    fetch_boutique,
    fetch_case,
    fetch_jumpstarter,
    fetch_petshop,
    fetch_smd,
    fetch_trainticket,
    list_cases,
)

__all__ = [
    "fetch_asd",
    "fetch_boutique",
    "fetch_case",
    "fetch_jumpstarter",
    "fetch_petshop",
    "fetch_smd",
    "fetch_trainticket",
    "list_cases",
    "make_cloud_metrics",
]

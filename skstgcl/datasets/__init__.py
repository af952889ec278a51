"""Simulated cloud systems with labelled faults."""

from skstgcl.datasets._cloud import make_cloud_metrics

__all__ = ["make_cloud_metrics"]

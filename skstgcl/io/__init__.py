"""From monitoring exports and Prometheus to the wide frame that the detector takes."""

from skstgcl.io._files import read_metrics
from skstgcl.io._prometheus import query_prometheus
from skstgcl.io._wide import to_wide

__all__ = ["query_prometheus", "read_metrics", "to_wide"]

"""One self-contained HTML page about a span of metrics. It needs the ``plot`` extra."""

from skstgcl.report._page import render_report

__all__ = ["render_report"]

"""Every input form becomes one (time, metric, node) panel with names, a clock and a scale."""

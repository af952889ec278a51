"""From deviations and network output to scores, thresholds and blame."""

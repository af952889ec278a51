"""Fitting the network: batches, injected faults, and the only use of skorch."""

"""``skstgcl watch``: from Prometheus to an exporter of incidents, over the public API.

The command is the public interface of this package. Its modules are not.
"""

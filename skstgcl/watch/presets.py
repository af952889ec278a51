"""The shipped queries, filled in for a configuration."""

import tomllib
from importlib import resources
from string import Template

import pandas as pd

from skstgcl.watch.keys import Keys

PRESETS = tomllib.loads((resources.files(__package__) / "presets.toml").read_text("utf-8"))


def preset_queries(top: Keys, service: list[str], window: pd.Timedelta) -> dict[str, str]:
    """``presets`` is a list of names, or a table from each name to the label of its services."""
    given = top.get("presets", (list, dict), [])
    if isinstance(given, list):
        given = {name: PRESETS.get(name, {}).get("label") for name in top.names("presets", [])}
    chosen, queries = Keys(given, list(PRESETS), "presets."), {}
    for name in given:
        label, *others = chosen.labels(name)
        if others:
            raise chosen.error(name, "must name one label.")
        by = ", ".join(dict.fromkeys([*service[:-1], label]))
        for metric, text in PRESETS[name]["queries"].items():
            query = Template(text).substitute(by=by, window=f"{window.total_seconds():.0f}s")
            if label != service[-1]:
                # Renamed, so that presets with different labels describe the same services.
                renamed = f'label_replace({query}, "{service[-1]}", "$1", "{label}", "(.*)")'
                query = f"max by ({', '.join(service)}) ({renamed})"
            # A series that lacks the label belongs to no service.
            queries[metric] = f"({query}) unless on ({service[-1]}) vector(0)"
    return queries

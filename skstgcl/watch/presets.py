"""The shipped queries, filled in for a configuration."""

import tomllib
from importlib import resources
from string import Template

import pandas as pd

from skstgcl.watch.keys import Keys

PRESETS = tomllib.loads((resources.files(__package__) / "presets.toml").read_text("utf-8"))
SPARSE = [name for preset in PRESETS.values() for name in preset.get("may_be_empty", [])]


def chosen_presets(top: Keys) -> dict[str, str]:
    """``presets`` is a list of names, or a table from each name to the label of its services."""
    given = top.get("presets", (list, dict), [])
    if isinstance(given, list):
        given = {name: PRESETS.get(name, {}).get("label") for name in top.names("presets", [])}
    chosen, labels = Keys(given, list(PRESETS), "presets."), {}
    for name in given:
        labels[name], *others = chosen.labels(name)
        if others:
            raise chosen.error(name, "must name one label.")
    return labels


def grouping(label: str, service: list[str]) -> str:
    return ", ".join(dict.fromkeys([*service[:-1], label]))


def preset_queries(
    presets: dict[str, str], service: list[str], window: pd.Timedelta
) -> dict[str, str]:
    forms: dict[str, list[str]] = {}
    for name, label in presets.items():
        filling = {"by": grouping(label, service), "window": f"{window.total_seconds():.0f}s"}
        for metric, texts in PRESETS[name]["queries"].items():
            texts = [texts] if isinstance(texts, str) else texts
            query = " or ".join(Template(text).substitute(filling) for text in texts)
            if label != service[-1]:
                # Renamed, so that presets with different labels describe the same services.
                renamed = f'label_replace({query}, "{service[-1]}", "$1", "{label}", "(.*)")'
                query = f"max by ({', '.join(service)}) ({renamed})"
            forms.setdefault(metric, []).append(query)
    # A series that lacks the label belongs to no service.
    unnamed = f"unless on ({service[-1]}) vector(0)"
    return {metric: f"({' or '.join(queries)}) {unnamed}" for metric, queries in forms.items()}

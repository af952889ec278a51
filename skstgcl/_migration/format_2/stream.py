"""A stream of format 2: the state of its stages, and its incidents."""

from dataclasses import replace
from typing import Any

import numpy as np

from skstgcl import _saving
from skstgcl._incidents.episode import Episode
from skstgcl._incidents.tracker import Tracker
from skstgcl._migration.episodes import as_paged
from skstgcl._migration.format_2.model import convert_model, convert_offset
from skstgcl._scoring.chain import ChainState
from skstgcl._scoring.model import Model


def convert_stream(state: dict[str, Any]) -> dict[str, Any]:
    """The entries that change."""
    model, old = convert_model(state["model"]), state["tracker"]
    offset = convert_offset(old["offset"], model)
    tracker = Tracker.start(model, offset, old["min_duration"], old["cooldown"])
    episodes = [as_paged(e) if tracker.is_open(e) else e for e in map(_episode, old["episodes"])]
    tracker = replace(tracker, before=old["before"], episodes=episodes)
    converted = {
        "model": _saving.to_plain(model),
        "tracker": _saving.to_plain(tracker),
        "run": state["run"] | {"state": _chain_state(state["run"]["state"], model)},
        "events": [(name, _saving.to_plain(as_paged(_episode(e)))) for name, e in state["events"]],
    }
    if "latest" in state:
        (score, evidence), weight = state["latest"], model.tail.weight
        converted["latest"] = weight * score, np.expm1(weight * np.log1p(evidence))
    return converted


def _episode(old: dict[str, Any]) -> Episode:
    episode = Episode.begin(old["first_stamp"], old["totals"]["before"], old["first_level"])
    fields: dict[str, Any] = old | {"totals": replace(episode.totals, **old["totals"])}
    return replace(episode, **fields)


def _chain_state(old: ChainState, model: Model) -> ChainState:
    state = {name: part for name, part in old.items() if name not in ("scales", "errors")}
    if scales := old.get("scales"):
        state["calm"], state["steps"] = {"mean": scales["noise"]}, {"previous": scales["previous"]}
        # Of the three rows that are looked back on, format 2 keeps two.
        state["sizing"] = {"unexplained": np.nan_to_num(scales["earlier"][[0, 0, 1]]).clip(0)}
    if errors := old.get("errors"):
        age = errors["age"]
        state["errors"] = {
            "pause": np.where(age > 0, 0, model.clock.window_rows),
            "age": age,
            "rows": age,
            # Two changes made an outbreak, as four values do now.
            "values": (age > 0) + 2 * errors.get("changes", 0),
            "previous": errors.get("previous", np.zeros(age.shape)),
        }
    return state

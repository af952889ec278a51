"""Incidents that do harm, and are told as notices while a dismissed one covers them.

The episodes themselves do not change, so verdicts move no incident's start or end.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skstgcl._incidents.episode import Episode
from skstgcl._incidents.explanation import Informer, explain
from skstgcl._scoring.model import Model

Key = tuple[int, int]


def key_of(episode: Episode) -> Key:
    return episode.first_stamp, episode.leader


@dataclass
class Withheld:
    """``keys`` is replaced and never written to."""

    is_covered: Callable[[Episode], bool] = lambda episode: False
    keys: frozenset[Key] = frozenset()

    def told(self, episode: Episode) -> Episode:
        return replace(episode, is_urgent=False) if key_of(episode) in self.keys else episode

    def review(self, before: Episode, episode: Episode) -> None:
        """For a row of a harmful incident that has not paged. A quiet row adds nothing to it."""
        stays = episode.quiet_steps > 0 and key_of(before) in self.keys
        self.keys -= {key_of(before)}
        if stays or self.is_covered(episode):
            self.keys |= {key_of(episode)}

    def keep_only(self, episodes: Iterable[Episode]) -> None:
        self.keys &= frozenset(map(key_of, episodes))


def withheld_by(inform: Informer | None, model: Model, keys: Iterable[Key] = ()) -> Withheld:
    if inform is None:
        return Withheld(keys=frozenset(keys))

    def is_covered(episode: Episode) -> bool:
        precedent = inform(explain(model, episode.totals, _stamps, episode.is_foreign)).resembles
        return precedent is not None and precedent.verdict == "dismissed"

    return Withheld(is_covered, frozenset(keys))


def _stamps(stamps: np.ndarray) -> pd.Index:
    return pd.Index(stamps)

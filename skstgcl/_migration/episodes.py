"""Earlier formats know no urgency: each of their incidents was a page."""

from dataclasses import replace

import numpy as np

from skstgcl._incidents.episode import Episode


def as_paged(episode: Episode) -> Episode:
    """What it owns counts as harm that is known, so that it does not page a second time."""
    totals = replace(episode.totals, harm=episode.has_owned.astype(np.float64))
    return replace(episode, is_urgent=True, totals=totals)

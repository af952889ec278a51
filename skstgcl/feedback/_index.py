"""The cosine of one signature with many, at the cost of those that share a symptom with it."""

from array import array
from collections.abc import Iterable

import numpy as np

from skstgcl.feedback._signature import Key, Signature
from skstgcl.feedback._verdict import Verdict


class Index:
    """An inverted index."""

    def __init__(self, verdicts: Iterable[Verdict] = ()) -> None:
        self.verdicts: list[Verdict] = []
        self._postings: dict[Key, tuple[array[int], array[float]]] = {}
        for verdict in verdicts:
            self.add(verdict)

    def add(self, verdict: Verdict) -> None:
        for key, weight in verdict.signature.unit_vector.items():
            places, weights = self._postings.setdefault(key, (array("q"), array("d")))
            places.append(len(self.verdicts))
            weights.append(weight)
        self.verdicts.append(verdict)

    def nearest(self, signature: Signature, least: float) -> list[tuple[Verdict, float]]:
        """Those with at least this cosine, the most alike first, and of equals the latest."""
        cosines = np.zeros(len(self.verdicts))
        for key, weight in signature.unit_vector.items():
            if key in self._postings:
                places, weights = map(np.array, self._postings[key])
                cosines[places] += weight * weights
        order = np.argsort(cosines, kind="stable")[::-1][: (cosines >= least).sum()]
        alike = cosines[order].clip(0, 1).tolist()
        return [(self.verdicts[p], c) for p, c in zip(order.tolist(), alike, strict=True)]

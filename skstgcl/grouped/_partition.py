"""Which group each service is in, and cutting input along those lines."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from skstgcl._incidents.windows import listed
from skstgcl._validation.names import Name
from skstgcl._validation.schema import ABSENT, Match, Schema
from skstgcl._validation.table import Table, list_some


@dataclass(frozen=True)
class Partition:
    schema: Schema
    group_of: dict[Name, Hashable]  # by node, in the order of the training columns

    @classmethod
    def learn(cls, schema: Schema, groups: Any, earlier: Self | None) -> Self:
        """Nodes that an ``earlier`` partition placed stay where they are."""
        if not (callable(groups) or hasattr(groups, "get")):
            raise ValueError(
                "groups must be a dict or Series from service to group, or a function that gives "
                f"a service's group, not {groups!r}."
            )
        look_up = groups if callable(groups) else groups.get
        placed = earlier.group_of if earlier else {}
        nodes = schema.node_order()[0].tolist()
        found = pd.Series([placed[n] if n in placed else look_up(n) for n in nodes], dtype=object)
        if homeless := [nodes[number] for number in np.flatnonzero(found.isna())]:
            raise ValueError(f"groups gives no group for the services {list_some(homeless)}.")
        plain = [group.item() if isinstance(group, np.generic) else group for group in found]
        return cls(schema, dict(zip(nodes, plain, strict=True)))

    @cached_property
    def members(self) -> dict[Hashable, tuple[np.ndarray, pd.MultiIndex]]:
        """Each group's series: their cells in the grid, and their names."""
        numbers: dict[Hashable, list[int]] = {}
        for number, (node, _) in enumerate(self.schema.series):
            numbers.setdefault(self.group_of[node], []).append(number)
        cells, names = self.schema.cells, self.schema.series_index
        return {g: (cells[n], names[n].remove_unused_levels()) for g, n in numbers.items()}

    def windows_of(self, group: Hashable, maintenance: Any) -> list[tuple[Any, Any, Any]]:
        """The maintenance windows that concern the group, with only its own services."""
        own = {str(node) for node, its_group in self.group_of.items() if its_group == group}
        windows = [
            (start, end, services and [name for name in services if name in own])
            for start, end, services in listed(maintenance, self.group_of)
        ]
        return [window for window in windows if window[2] != []]

    def part(self, group: Hashable, table: Table, match: Match) -> pd.DataFrame:
        """The group's columns under their plain names. Absent ones are NaN, and so silent."""
        cells, names = self.members[group]
        source = match.source.flat[cells]
        values = table.values[:, source]
        values[:, source == ABSENT] = np.nan
        return pd.DataFrame(values, table.index, names, copy=False)

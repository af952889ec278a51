"""Zabbix's history and trends, from its database or its real-time export, to a long table."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from skstgcl.io._cells import as_text
from skstgcl.io._limits import check_series
from skstgcl.io._long import label_table
from skstgcl.io._names import find_roles, key, named
from skstgcl.io._numbers import read_numbers
from skstgcl.io._options import Options

_NUMERIC_TYPES = (0, 3, "0", "3")  # float and unsigned; the others are text
_DETAILS = ["ns", "num", "valuemin", "valuemax"]


def is_table(names: Iterable[object]) -> bool:
    return {"itemid", "clock"} <= {key(str(name)) for name in names}


def from_json(lines: Iterable[dict], options: Options) -> tuple[pd.DataFrame, dict]:
    items: dict[tuple, int] = {}
    rows, forms = [], set()
    for line in lines:
        if "itemid" not in line and "eventid" in line:
            continue
        form = "avg" if "avg" in line else "value"
        # Older exports have no type.
        if line.get("type", 1 if isinstance(line[form], str) else 0) in _NUMERIC_TYPES:
            host = line.get("host")
            item = (host["host"] if isinstance(host, dict) else host, line.get("name"))
            owner = items.setdefault((*item, line["itemid"]), len(items))
            rows.append((owner, line["clock"], line.get("ns", 0), line[form]))
            forms.add(form)
    if not rows:
        raise ValueError("Zabbix's export holds only events or text. Export history or trends.")
    if len(forms) > 1:
        raise ValueError("Zabbix's export holds both history and trends. Keep them in two files.")
    check_series(len(items))
    samples = pd.DataFrame(rows, columns=["owner", "clock", "ns", "value"])
    labels = [{"host": host, "name": name, "itemid": str(item)} for host, name, item in items]
    table = label_table(labels, samples.pop("owner").to_numpy()).dropna(axis=1, how="all")
    return pd.concat([table, samples], axis=1), {}


def settle(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Give the columns their roles in ``options``, where the caller has not."""
    names = [*map(str, table.columns)]
    table, (item, clock) = table.set_axis(names, axis=1), named(names, ["itemid", "clock"])
    if len(set(names)) < len(names):
        return table  # to be refused as any such table is
    table = table.assign(**{item: _ids(table[item])})
    if ns := named(names, ["ns"]):
        table = _last_of_each_second(table, [item, clock], ns[0])
    if not named(names, options.value):
        table = table.rename(columns=dict.fromkeys(named(names, ["valueavg"]), "value"))
    table = table.drop(columns=[*{*named(names, _DETAILS)} - {*named(names, options.value)}])
    options.time = named(names, options.time) or [clock]
    services, metrics, replicas = find_roles(names, options)
    metrics = metrics or named(names, ["key", "itemname"])[:1]
    if not services:
        services = [item]
    elif item not in services + metrics + replicas and not metrics:
        metrics = [item]
    elif item not in services + metrics + replicas:
        table = _apart(table, [*services, *replicas], metrics, item)
    options.service, options.metric = services, metrics or options.metric
    return table


def _ids(column: pd.Series) -> pd.Categorical:
    """As plain digits, though a spreadsheet may have written 41001.0 or 41,001."""
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    check_series(len(cells))
    ids = as_text(pd.Series(cells)).str.normalize("NFKC")
    return pd.Categorical(ids.str.replace(r"[.,]00?\s*$|[\s.,']", "", regex=True))[codes]


def _last_of_each_second(table: pd.DataFrame, keys: list[str], ns: str) -> pd.DataFrame:
    """Zabbix polls on whole seconds, so the nanoseconds only order the values of one second."""
    is_shared = table.duplicated(keys, keep=False).to_numpy()
    if not is_shared.any():
        return table
    shared = table.loc[is_shared, keys].assign(at=read_numbers(table[ns][is_shared], None).values)
    is_early = np.zeros(len(table), bool)
    is_early[is_shared] = shared["at"] < shared.groupby(keys, observed=True)["at"].transform("max")
    return table[~is_early]


def _apart(table: pd.DataFrame, hosts: list[str], metrics: list[str], item: str) -> pd.DataFrame:
    """Items of a host may share a name, which then takes their id."""
    counts = table.groupby(hosts + metrics, observed=True)[item].transform("nunique")
    if not (is_shared := (counts > 1).to_numpy(bool)).any():
        return table
    name = as_text(table[metrics[-1]])
    return table.assign(**{metrics[-1]: name.mask(is_shared, name + "/" + as_text(table[item]))})

"""From the text that names a series to its service, metric and replica."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from skstgcl._panel.table import list_some
from skstgcl.io._options import Options
from skstgcl.io._roles import Roles

PLAIN_METRIC = "value"
_SELECTOR = re.compile(r"([^{}]*)\{(.*)\}")
_LABEL = re.compile(r'\b([\w.]+)\s*=\s*"((?:[^"\\]|\\.)*)"')


class Name(NamedTuple):
    service: str
    metric: str
    replica: tuple[str, ...] = ()

    def __str__(self) -> str:
        return repr(" ".join([self.service, self.metric, *self.replica]))

    @property
    def quantity(self) -> str:
        """What is measured, which a plain column says in its only name."""
        return self.service if self.metric == PLAIN_METRIC else self.metric


def clean(text: object) -> str:
    """One spelling for text that looks the same, with nothing that could steer a terminal."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", unicodedata.normalize("NFC", str(text))).strip()
    return re.sub(r'^"([^"]*)"$', r"\1", text)  # a space after the separator leaves the quotes on


def selector_labels(text: str) -> dict[str, str]:
    """The labels of ``name{label="value"}``, which is Grafana's default legend."""
    if not (match := _SELECTOR.fullmatch(text)) or not (labels := dict(_LABEL.findall(match[2]))):
        return {}
    return {"__name__": match[1].strip()} | labels


def joined(labels: Mapping[str, str], names: list[str]) -> str:
    return "/".join(filter(None, (labels[name] for name in names)))


def read_name(text: str, metric: str, options: Options) -> Name:
    """``metric`` is the one that the table gives apart from ``text``, if any."""
    if options.pattern:
        if not (match := re.fullmatch(options.pattern, text)) or not match["service"]:
            raise ValueError(f"The name {text!r} does not match `pattern`.")
        metric = "/".join(filter(None, [metric, match.groupdict().get("metric")]))
        return Name(match["service"], metric or PLAIN_METRIC, (text,))
    if len(labels := selector_labels(text)) > 1:
        roles = Roles.find(labels, options, lambda _: True)
        if not (service := joined(labels, roles.service)):
            raise no_service(repr(text), list(labels)[1:])
        metric = metric or joined(labels, roles.metric) or PLAIN_METRIC
        return Name(service, metric, tuple(labels[name] for name in roles.replica))
    service, _, suffix = text.rpartition("__")
    if service and suffix and not metric:
        return Name(service, suffix)
    return Name(text, metric or PLAIN_METRIC)


def no_service(owner: str, labels: list[str]) -> ValueError:
    return ValueError(
        f"No label of {owner} names a service. Choose one of {list_some(labels)}, as in "
        f"`service={labels[-1]!r}`."
    )


def one_spelling(counts: Counter[str], earlier: str) -> dict[str, str]:
    """Names that differ only in case take the earlier table's spelling, or else the commonest."""
    preferred = [*earlier.split("\n"), *(name for name, _ in counts.most_common())]
    by_key = {_key(name): name for name in reversed(preferred)}
    return {name: by_key[_key(name)] for name in counts}


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")

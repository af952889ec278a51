"""The user's own labels and links for each service, which its alerts carry."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import quote

from skstgcl.watch.keys import Keys

LINKS = "runbook", "dashboard"
_TAKEN = (
    "alertname",
    "alertstate",
    "id",
    "instance",
    "job",
    "metric",
    "service",
    "severity",
    "urgency",
)


@dataclass(frozen=True)
class Route:
    services: list[str]  # names, or patterns such as "db-*"
    labels: dict[str, str]
    links: dict[str, str]

    def holds_for(self, service: str) -> bool:
        return any(name == service or fnmatchcase(service, name) for name in self.services)


def read_routes(top: Keys) -> list[Route]:
    tables = top.get("routes", list, [])
    if not all(isinstance(table, dict) for table in tables):
        raise top.error("routes", "must be tables, each under its own [[routes]].")
    return [_route(Keys(table, ["services", "labels", *LINKS], "routes.")) for table in tables]


def label_names(routes: list[Route]) -> list[str]:
    return sorted({name for route in routes for name in route.labels})


def labels_of(service: str, routes: list[Route]) -> dict[str, str]:
    """A later route overrides an earlier one."""
    return {k: v for route in routes if route.holds_for(service) for k, v in route.labels.items()}


def links_of(service: str, routes: list[Route]) -> dict[str, str]:
    links = {k: v for route in routes if route.holds_for(service) for k, v in route.links.items()}
    return {k: link.replace("{service}", quote(service, safe="")) for k, link in links.items()}


def _route(route: Keys) -> Route:
    labels = route.section("labels", None)
    for name in labels.table:
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
            raise labels.error(name, "must be named with letters, digits and underscores.")
        if name in _TAKEN:
            raise labels.error(name, "is a label that the alert has already. Choose another name.")
    links = {key: route.get(key, str) for key in LINKS if key in route.table}
    for key, link in links.items():
        if not link.startswith(("http://", "https://")):
            raise route.error(key, "must begin with http:// or https://.")
    return Route(route.names("services", ["*"]), labels.texts(), links)

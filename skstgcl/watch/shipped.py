"""The files that ``--print`` gives."""

from importlib import resources
from pathlib import Path

lazy from skstgcl.watch.keys import Keys, read_toml
lazy from skstgcl.watch.routes import label_names, read_routes

FILES = {"config": "config.toml", "rules": "rules.yml", "dashboard": "dashboard.json"}
_KEPT_LABELS = "job, service, urgency, team"  # as in rules.yml


def shipped_text(name: str, config: Path) -> str:
    """The rules keep the labels of the routes in ``config``, if that exists."""
    text = (resources.files(__package__) / FILES[name]).read_text("utf-8")
    if name != "rules" or not config.exists():
        return text
    try:
        own = label_names(read_routes(Keys(read_toml(config), None, "")))
    except ValueError as error:
        raise ValueError(f"{config}: {error}") from None
    return text.replace(_KEPT_LABELS, ", ".join(dict.fromkeys(_KEPT_LABELS.split(", ") + own)))

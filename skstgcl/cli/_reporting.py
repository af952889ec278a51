"""``report``: from a model and a file to an HTML page."""

import importlib.util
from pathlib import Path
from typing import Any

from skstgcl._frontend.files import replacing
from skstgcl.cli._imports import import_network
from skstgcl.cli._reading import read_maintenance, read_rows, source_of
from skstgcl.cli._storage import check_output, load_model, load_verdicts
from skstgcl.report import render_report


def report(
    model: Path,
    file: Path,
    output: Path,
    device: str | None,
    joining: dict[str, Any],
    reading: dict[str, Any],
    maintenance: Path | None = None,
    verdicts: Path | None = None,
) -> None:
    require_matplotlib()
    check_output(output, model, file, maintenance, verdicts)
    feedback = load_verdicts(verdicts)
    source, detector = source_of(file, reading), load_model(model, device)
    joining = (source.config.incidents if source else {}) | joining
    windows, frame = read_maintenance(maintenance), read_rows(file, source, reading, detector)
    import_network()
    page = render_report(
        detector, frame, title=file.name, maintenance=windows, feedback=feedback, **joining
    )
    with replacing(output) as target:
        target.write(page.encode(errors="replace"))
    print(f"saved {output}")


def require_matplotlib() -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise ImportError("The report needs the plot extra: pip install '.[plot]' in the clone.")

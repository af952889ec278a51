"""How large an input may be. Each limit is checked before the work that it bounds."""

MAX_CELLS = 500_000_000
MAX_SERIES = 100_000  # before replicas are merged
MAX_COLUMNS = 50_000  # of a file, beside its time
MAX_LABELS = 500
MAX_NAME_LENGTH = 10_000
# A small input must not ask for much memory. Up to a size that any machine has, it may.
MAX_GROWTH = 100
FREE_CELLS = 20_000_000
FREE_BYTES = 1 << 28

_CHECK_ROLES = "Check `service` and `metric`"


def check_series(n_series: int) -> None:
    if n_series > MAX_SERIES:
        raise ValueError(
            f"{n_series:,} series pass the limit of {MAX_SERIES:,}. {_CHECK_ROLES}, or "
            "export fewer."
        )


def check_columns(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"{n_columns:,} columns pass the limit of {MAX_COLUMNS:,}. Export fewer series, or a "
            "long table."
        )


def check_labels(n_labels: int) -> None:
    if n_labels > MAX_LABELS:
        raise ValueError(
            f"{n_labels:,} labels or columns of text pass the limit of {MAX_LABELS:,}. Export "
            "only those that tell series apart."
        )


def check_name(name: str) -> None:
    if len(name) > MAX_NAME_LENGTH:
        raise ValueError(
            f"The name that begins {name[:40]!r} has {len(name):,} characters, which passes the "
            f"limit of {MAX_NAME_LENGTH:,}. Shorten it."
        )


def check_cells(n_rows: int, n_series: int, n_samples: int) -> None:
    size = f"{n_rows:,} rows of {n_series:,} series"
    if n_rows * n_series > MAX_CELLS:
        raise ValueError(
            f"{size} pass the limit of {MAX_CELLS:,} cells. {_CHECK_ROLES}, or pass a longer "
            "`step`."
        )
    if n_rows * n_series > max(FREE_CELLS, MAX_GROWTH * n_samples):
        raise ValueError(
            f"{size} from only {n_samples:,} samples pass the limit of {MAX_GROWTH} cells for each "
            f"sample. {_CHECK_ROLES}, or pass a longer `step`."
        )

"""The published files of a case: from the cache, or else from their pinned commit."""

import hashlib
import os
import tempfile
import warnings
from functools import cache
from importlib import resources
from pathlib import Path
from urllib.parse import quote, urlsplit

import pandas as pd
import requests

from skstgcl import _http

Files = dict[str, bytes]
"""Each file's content, by its path in its repository."""

_GITHUB = "https://raw.githubusercontent.com"
_SECONDS_FOR_A_FILE, _SILENT_SECONDS = 900, 30


@cache
def listed_files() -> pd.DataFrame:
    """The ``case``, ``repository``, ``commit``, ``path`` and ``sha256`` of every file."""
    with resources.files(__package__).joinpath("files.csv").open("rb") as file:
        return pd.read_csv(file, dtype=str)


def fetch_files(
    listed: pd.DataFrame,
    data_home: str | os.PathLike[str] | None,
    download_if_missing: bool,
    mirror: str | None,
) -> Files:
    """Every read is checked, so a damaged file in the cache counts as a missing one."""
    home = Path(data_home or os.environ.get("SKSTGCL_DATA") or "~/skstgcl_data").expanduser()
    server = (mirror or os.environ.get("SKSTGCL_DATA_MIRROR") or _GITHUB).rstrip("/")
    files = {}
    with requests.Session() as session:
        for file in listed.itertuples():
            place = f"{file.repository}/{file.commit}/{file.path}"
            content = (home / place).read_bytes() if (home / place).is_file() else None
            if content is None or _checksum(content) != file.sha256:
                if not download_if_missing:
                    raise OSError(
                        f"{home / place} is missing or damaged, and download_if_missing is False."
                    )
                content = _download(session, f"{server}/{quote(place)}", file.sha256)
                _store(home / place, content)
            files[file.path] = content
    return files


def _download(session: requests.Session, url: str, sha256: str) -> bytes:
    def send(timeout: float, stream: bool) -> requests.Response:
        return session.get(url, timeout=min(timeout, _SILENT_SECONDS), stream=stream)

    limited = f"{urlsplit(url).hostname} limits the rate of downloads"

    def on_limit(pause: float) -> None:
        warnings.warn(f"{limited}. Asking again in {pause:.0f} s.", stacklevel=2)

    try:
        head, body = _http.fetch(send, _SECONDS_FOR_A_FILE, on_limit)
        if head.status_code == 429:
            raise OSError(f"{limited}. Try later, or pass a mirror. The files so far are kept.")
        head.raise_for_status()
    except requests.RequestException as error:
        raise OSError(
            f"Cannot download a file of this case: {error}. Check the network, or pass a mirror."
        ) from error
    if (found := _checksum(body)) != sha256:
        raise OSError(
            f"{head.request.path_url} has the SHA-256 checksum {found}, and not {sha256}, so it "
            "is not the published file. A proxy or a mirror may have changed it."
        )
    return body


def _store(path: Path, content: bytes) -> None:
    """Another process that fetches the same case never sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        draft.replace(path)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

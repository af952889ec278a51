"""Where the credentials for Prometheus are kept. The secret itself is never stored."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from skstgcl.watch.keys import Keys

_PLACES = ["token_file", "token_env", "password_file", "password_env"]


@dataclass(frozen=True)
class Credentials:
    key: str | None  # one of _PLACES
    place: str  # a path, or a variable's name
    username: str | None
    headers: dict[str, str]

    @classmethod
    def read(cls, top: Keys, folder: Path) -> Self:
        auth, headers = top.section("auth", ["username", *_PLACES]), top.section("headers", None)
        for name in headers.table:
            if name.lower() == "authorization":
                raise headers.error(name, "is a secret. Use auth.token_file or auth.token_env.")
        key, *others = [key for key in _PLACES if key in auth.table] or [""]
        if others:
            raise auth.error(others[0], f"cannot go with auth.{key}. Keep one.")
        if "username" in auth.table and not key.startswith("password"):
            raise auth.error("username", "needs auth.password_file or auth.password_env.")
        username = auth.get("username", str) if key.startswith("password") else None
        place = auth.get(key, str, "")
        place = str(folder / place) if key.endswith("file") else place
        return cls(key or None, place, username, headers.texts())

    def for_request(self) -> dict[str, Any]:
        """Read anew each time, since tokens are rotated under a running process."""
        if self.key is None:
            return {"headers": self.headers}
        if self.username is not None:
            return {"headers": self.headers, "auth": (self.username, self._secret())}
        return {"headers": self.headers | {"Authorization": f"Bearer {self._secret()}"}}

    def _secret(self) -> str:
        # The place is not quoted either: it may be the secret, pasted there by mistake.
        if str(self.key).endswith("env"):
            secret = os.environ.get(self.place, "")
        else:
            try:
                secret = Path(self.place).read_text("utf-8", errors="replace")
            except OSError as error:
                raise ValueError(f"auth.{self.key} cannot be read: {error.strerror}.") from None
        if not secret.strip():
            raise ValueError(f"auth.{self.key} names something that is empty or not set.")
        return secret.strip()

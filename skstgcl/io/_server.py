"""Requests to a Prometheus server, with retries, and with no credential in any message."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
from urllib3.util import Retry

from skstgcl.io._names import clean

_RETRY = Retry(total=4, backoff_factor=0.5, retry_after_max=30)
_ADVICE = dict.fromkeys([401, 403], "Check auth or headers.")
_ADVICE |= dict.fromkeys([200, 404, 405], "That is no reply of Prometheus; check url.")


class Server(requests.Session):
    def __init__(self, url: str, auth: Any, headers: Mapping[str, str], timeout: float) -> None:
        super().__init__()
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError("url must begin with http:// or https:// and name a host.")
        if address.username:
            auth = auth or (unquote(address.username), unquote(address.password or ""))
        self.host, self.timeout = address.netloc.rpartition("@")[2], timeout
        path = address.path.rstrip("/").removesuffix("/api/v1/query_range") + "/api/v1/query_range"
        self.endpoint = address._replace(netloc=self.host, path=path).geturl()
        self.headers.update(headers)
        # Without an auth of its own, requests lets ~/.netrc replace an Authorization header.
        self.auth = auth or ((lambda r: r) if "Authorization" in self.headers else None)
        self.secrets = [*headers.values(), *(auth[1:] if isinstance(auth, tuple) else ())]

    def ask(self, **form: Any) -> Any:
        # The messages of requests can quote a header or the address, so none is passed on.
        try:
            response = self._post(form | {"timeout": self.timeout})
            if response.status_code == 200 or '"errorType"' in response.text:
                return response.json()
        except requests.JSONDecodeError:
            pass
        except requests.Timeout:
            raise TimeoutError(f"{self.host} was silent for timeout={self.timeout:g} s.") from None
        except ValueError:
            raise ValueError("A header or url holds a line break or a bad character.") from None
        except requests.exceptions.SSLError:
            advice = "For a private authority, set REQUESTS_CA_BUNDLE."
            raise ConnectionError(f"TLS with {self.host} failed. {advice}") from None
        except requests.RequestException as error:
            raise ConnectionError(f"Cannot reach {self.host} ({type(error).__name__}).") from None
        reason = _ADVICE.get(status := response.status_code) or self._reason(response)
        raise ConnectionError(f"{self.host} answered {status} {clean(response.reason)}. {reason}")

    def _post(self, form: dict[str, Any]) -> requests.Response:
        # Mounted on an adapter, Retry would miss a connection that breaks within the body.
        retry = _RETRY
        while True:
            raw = None
            try:
                reply = self.post(self.endpoint, form, timeout=self.timeout, allow_redirects=False)
                if not retry.total or (reply.status_code != 429 and reply.status_code < 500):
                    return reply
                raw = reply.raw if reply.headers.get("Retry-After", "").isdigit() else None
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError) as error:
                if not retry.total or isinstance(error, requests.Timeout):
                    raise
            retry = retry.increment()
            retry.sleep(raw)

    def _reason(self, response: requests.Response) -> str:
        if response.is_redirect:
            return "Redirects are not followed; pass the final address as url."
        text = "" if response.text.lstrip().startswith("<") else response.text  # a proxy's page
        for secret in filter(None, [response.request.headers.get("Authorization"), *self.secrets]):
            text = text.replace(str(secret).rpartition(" ")[2] or str(secret), "***")
        return clean(text)[:300]

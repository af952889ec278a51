"""Requests to a Prometheus server, with no credential in any message."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import requests

from skstgcl import _http
from skstgcl.io._names import clean

_ADVICE = dict.fromkeys([401, 403], "Check auth or headers.")
_ADVICE |= dict.fromkeys([200, 404, 405], "That is no reply of Prometheus; check url.")
_REMARKS = "errorType", "error", "warnings", "infos"


class Unreachable(ConnectionError):
    """The fault is not in any one query."""


class Server(requests.Session):
    def __init__(self, url: str, auth: Any, headers: Mapping[str, str], timeout: float) -> None:
        super().__init__()
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError("url must begin with http:// or https:// and name a host.")
        if address.username:
            auth = auth or (unquote(address.username), unquote(address.password or ""))
        self.host, self.timeout = address.netloc.rpartition("@")[2], timeout
        path = address.path.rstrip("/").removesuffix("/api/v1/query_range")
        self.address = address._replace(netloc=self.host, path=path)
        self.headers.update(headers)
        # Without an auth of its own, requests lets ~/.netrc replace an Authorization header.
        self.auth = auth or ((lambda r: r) if "Authorization" in self.headers else None)
        self.secrets = [*headers.values(), *(auth[1:] if isinstance(auth, tuple) else ())]
        self.secrets += [value for _, value in parse_qsl(address.query)]

    def ask(self, endpoint: str = "query_range", **form: Any) -> Any:
        head, body = self._post(endpoint, form | {"timeout": self.timeout})
        hide = partial(self._hide, head.request.headers.get("Authorization"))
        if head.status_code == 200 or b'"errorType"' in body:
            try:
                if isinstance(reply := json.loads(body), dict):
                    reply |= {key: hide(reply[key]) for key in _REMARKS if reply.get(key)}
                return reply
            except RecursionError:
                fault = f"{self.host} answered with JSON that is nested too deeply."
                raise ConnectionError(f"{fault} {_ADVICE[200]}") from None
            except ValueError:
                pass  # it is no JSON, and the status says more
        text = body.decode(errors="replace")
        reason = "" if text.lstrip().startswith("<") else clean(hide(text))[:300]  # a proxy's page
        if head.is_redirect:
            reason = "Redirects are not followed; pass the final address as url."
        status, reason = head.status_code, _ADVICE.get(head.status_code, reason)
        raise ConnectionError(f"{self.host} answered {status} {clean(hide(head.reason))}. {reason}")

    def _post(self, endpoint: str, form: dict[str, Any]) -> _http.Reply:
        url = self.address._replace(path=f"{self.address.path}/api/v1/{endpoint}").geturl()
        # The messages of requests can quote a header or the address, so none is passed on.
        try:
            return _http.fetch(partial(self.post, url, form, allow_redirects=False), self.timeout)
        except requests.Timeout:
            fault = f"gave no whole reply within timeout={self.timeout:g} s"
            raise TimeoutError(f"{self.host} {fault}.") from None
        except _http.TooLarge as error:
            raise ValueError(f"{self.host}: {error}. Select fewer series.") from None
        except ValueError:
            raise ValueError("A header or url holds a line break or a bad character.") from None
        except requests.exceptions.SSLError:
            advice = "For a private authority, set REQUESTS_CA_BUNDLE."
            raise Unreachable(f"TLS with {self.host} failed. {advice}") from None
        except requests.RequestException as error:
            raise Unreachable(f"Cannot reach {self.host} ({type(error).__name__}).") from None

    def _hide(self, authorization: Any, remark: Any) -> Any:
        """A server may quote a secret as it is, or escaped as in JSON or in an address."""
        if isinstance(remark, list):
            return [self._hide(authorization, str(each)) for each in remark]
        secrets = [str(secret).strip() for secret in [authorization, *self.secrets] if secret]
        secrets += [secret.rpartition(" ")[2] for secret in secrets]  # without "Bearer"
        forms = {form for s in secrets for form in (s, json.dumps(s)[1:-1], quote(s, safe=""))}
        text = str(remark)
        for form in sorted(forms - {""}, key=len, reverse=True):
            text = text.replace(form, "***")
        return text

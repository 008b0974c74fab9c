"""An HTTP client for what `allow.http` grants. The host adds credentials, and follows no redirect."""

import json as json_text
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from .failures import Failure
from .schema import dump

_READS = ("GET", "HEAD", "OPTIONS")
_LONGEST_EXPLANATION = 2000

Transport = Callable[[str, str, Mapping[str, str], bytes], tuple[int, dict[str, str], bytes]]

transport: Transport | None = None
"""Sends a request. The component sets it, and a unit test can set its own."""

wrote = False
"""A request of this call may have changed something."""


class HttpError(Failure):
    """A request that failed. Its `kind` says whether the request may have taken effect."""

    def __init__(self, message: str, kind: str, status: int = 0, retry_after: float | None = None) -> None:
        super().__init__(message, retry_after=retry_after)
        self.kind = kind
        self.status = status


@dataclass(slots=True)
class Response:
    method: str
    url: str
    status: int
    headers: dict[str, str]
    """With names in lower case."""
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def ok(self) -> "Response":
        """Raises the failure that a status other than 2xx stands for."""
        if 200 <= self.status < 300:
            return self
        if self.status in (408, 429, 503):
            kind = "transient"
        else:
            kind = _lost(self.method) if self.status >= 500 else "permanent"
        # A long body is left out whole: the host could not recognise a secret that was cut in two.
        explanation = f": {self.text.strip()}" if 0 < len(self.body) <= _LONGEST_EXPLANATION else ""
        delay = self.headers.get("retry-after", "")
        message = f"{self.method} {self.url} answered {self.status}{explanation}"
        raise HttpError(message, kind, self.status, int(delay) if delay.isdecimal() else None)

    def json(self) -> Any:
        """The body of a response that is `ok`."""
        return json_text.loads(self.ok().text)


def segment(text: str) -> str:
    """Makes `text` safe as one segment of a path, or as a value in a query."""
    if text in ("", ".", ".."):
        raise Failure(f"{text!r} cannot be part of a URL")
    return quote(text, safe="")


def request(
    method: str, url: str, *, json: Any = None, body: bytes = b"", headers: Mapping[str, str] | None = None
) -> Response:
    """Sends a request and waits for the whole response. `json` may hold dataclasses."""
    global wrote
    if transport is None:
        raise RuntimeError("requests can be sent only within a call")
    method = method.upper()
    fields = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        body = json_text.dumps(dump(json), allow_nan=False).encode()
        fields.setdefault("content-type", "application/json")
    try:
        response = Response(method, url, *transport(method, url, fields, body))
    except HttpError as error:
        kind = _lost(method) if error.kind == "interrupted" else error.kind
        wrote |= kind == "interrupted"
        raise HttpError(f"{method} {url}: {error}", kind) from None
    wrote |= method not in _READS and not (400 <= response.status < 500 or response.status == 503)
    return response


def _lost(method: str) -> str:
    return "transient" if method in _READS else "interrupted"

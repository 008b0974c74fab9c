"""An HTTP client for what `allow.http` grants. The host adds credentials, and follows no redirect."""

import json as json_text
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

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


class _NotJsonError(json_text.JSONDecodeError, HttpError):
    """Can be caught as either."""

    def __init__(self, message: str, kind: str, status: int) -> None:
        HttpError.__init__(self, message, kind, status)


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
        raise self._failure()

    def _failure(self) -> HttpError:
        target = _shown(self.headers.get("location", "")) if self.status < 400 else ""
        status = f"{self.status}, to {target}" if target else self.status
        # A long body is left out whole: the host could not recognise a secret that was cut in two.
        explanation = f": {self.text.strip()}" if 0 < len(self.body) <= _LONGEST_EXPLANATION else ""
        delay = self.headers.get("retry-after", "")
        message = f"{self.method} {_shown(self.url)} answered {status}{explanation}"
        return HttpError(message, _kind(self), self.status, int(delay) if delay.isdecimal() else None)

    def json(self) -> Any:
        """The body of a response that is `ok`."""
        try:
            return json_text.loads(self.ok().text.removeprefix("\ufeff"))
        except json_text.JSONDecodeError:
            form = [self.headers.get(name) for name in ("content-type", "content-encoding")]
            labels = ", ".join(filter(None, form)) or "no content type"
            message = f"{self.method} {_shown(self.url)}: the answer is not JSON ({labels})"
            raise _NotJsonError(message, _lost(self.method), self.status) from None


def segment(text: str) -> str:
    """Makes `text` safe as one segment of a path, or as a value in a query."""
    if text in ("", ".", ".."):
        raise Failure(f"{text!r} cannot be part of a URL")
    return quote(text, safe="")


def request(
    method: str, url: str, *, json: Any = None, body: bytes = b"", headers: Mapping[str, str] | None = None
) -> Response:
    """Sends a request and waits for the whole response. `json` may hold dataclasses."""
    if transport is None:
        raise RuntimeError("requests can be sent only within a call")
    method = method.upper()
    fields = {name.lower(): value for name, value in (headers or {}).items()}
    fields.setdefault("accept-encoding", "identity")
    if json is not None:
        body = json_text.dumps(dump(json), allow_nan=False).encode()
        fields.setdefault("content-type", "application/json")
    try:
        return _note_response(Response(method, url, *transport(method, url, fields, body)))
    except HttpError as error:
        raise _note_failure(method, url, error) from None


def _note_failure(method: str, url: str, error: HttpError) -> HttpError:
    """Every request of a call ends in this or in `_note_response`, whichever library sent it."""
    global wrote
    kind = _lost(method) if error.kind == "interrupted" else error.kind
    wrote |= kind == "interrupted"
    return HttpError(f"{method} {_shown(url)}: {error}", kind)


def _note_response(response: Response) -> Response:
    global wrote
    wrote |= response.method not in _READS and (response.status < 300 or _kind(response) == "interrupted")
    return response


def _shown(url: str) -> str:
    """A query may hold a signature, and sinter 0.1.0 does not mask a secret that is escaped."""
    return unquote(url.partition("?")[0])


def _kind(response: Response) -> str:
    """What a status other than 2xx says of the request."""
    status = response.status
    if status in (408, 425, 429) or (status == 403 and "retry-after" in response.headers):
        return "transient"
    # A gateway sends even a 503 while the request goes through, and a 302 or 303 may lead to its result.
    if (status >= 500 and status not in (501, 505)) or (
        status in (302, 303) and response.method not in _READS
    ):
        return _lost(response.method)
    return "permanent"


def _lost(method: str) -> str:
    return "transient" if method in _READS else "interrupted"

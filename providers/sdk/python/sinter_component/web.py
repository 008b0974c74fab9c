"""Carries the requests of ordinary HTTP libraries to the host, and reads the errors that they raise."""

import io
import sys
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import Any

from sinter_sdk import http

from . import trace, transport

# The host sets these itself. It must be able to read an answer, to take its credentials out.
_OF_THE_CONNECTION = {
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_STATUS_ERRORS = (("requests", "HTTPError"), ("httpx", "HTTPStatusError"), ("urllib.error", "HTTPError"))

_refusals: dict[int, http.Response] = {}
"""The call's last response with each status other than 2xx."""


class RequestError(ConnectionError):
    """A request got no answer. Libraries wrap this as they would a socket's error."""

    def __init__(self, failure: http.HttpError) -> None:
        super().__init__(str(failure))
        self.failure = failure
        self.may_have_arrived = failure.kind == "interrupted"


class RequestTimeout(RequestError, TimeoutError):
    pass


def exchange(
    method: str, url: str, headers: Iterable[tuple[str, bytes]], body: bytes, timeout: float | None
) -> tuple[int, transport.Fields, bytes]:
    sent = [(name, value) for name, value in headers if name.lower() not in _OF_THE_CONNECTION]
    sent.append(("accept-encoding", b"identity"))
    try:
        status, fields, content = transport.exchange(method, url, sent, body, timeout)
    except http.HttpError as error:
        kind = RequestTimeout if isinstance(error, transport.Overdue) else RequestError
        raise kind(http._note_failure(method, url, error)) from None
    response = http._note_response(http.Response(method, url, status, transport.as_text(fields), content))
    if status >= 300:
        _refusals[status] = response
    if method != "HEAD":
        fields = [
            field for field in fields if field[0].lower() not in ("content-length", "transfer-encoding")
        ]
        fields.append(("content-length", b"%d" % len(content)))
    return status, fields, content


def failure_behind(error: BaseException | None) -> http.HttpError | None:
    """The failure that the SDK's own client would have raised in place of a library's error."""
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, RequestError):
            return error.failure
        if any(
            isinstance(error, getattr(sys.modules.get(module), name, ())) for module, name in _STATUS_ERRORS
        ):
            status = getattr(getattr(error, "response", None), "status_code", getattr(error, "code", 0))
            return _refusals[status]._failure() if status in _refusals else None
        error = error.__cause__ or error.__context__
        # What the provider did in its `except` has failed for a reason of its own.
        if error and trace.was_handled(error):
            break
    return None


def connector(scheme: str) -> Callable[[Any], None]:
    """A `connect` for `http.client`'s connections, and for the classes that derive from them."""

    def connect(connection: Any) -> None:
        host = connection.host if connection.host.isascii() else connection.host.encode("idna").decode()
        authority = f"[{host}]" if ":" in host else host
        if connection.port != connection.default_port:
            authority += f":{connection.port}"
        connection.sock = Wire(f"{scheme}://{authority}", connection.timeout)

    return connect


class Wire:
    """Takes a request as a socket would, and makes it when the response is asked for."""

    def __init__(self, origin: str, timeout: object) -> None:
        self._origin, self._written = origin, io.BytesIO()
        self.settimeout(timeout)

    def settimeout(self, seconds: object) -> None:
        self._timeout = seconds if isinstance(seconds, (int, float)) else None

    def sendall(self, data: bytes) -> None:
        self._written.write(data)

    def makefile(self, *_: object, **__: object) -> io.BufferedReader:
        request, self._written = self._written, io.BytesIO()
        request.seek(0)
        method, target, _version = request.readline().decode("latin-1").split()
        lines = (line.partition(b":") for line in iter(lambda: request.readline().strip(), b""))
        headers = [(name.decode("latin-1").lower(), value.strip()) for name, _, value in lines]
        body = _unchunked(request) if ("transfer-encoding", b"chunked") in headers else request.read()
        url = self._origin + target if target.startswith("/") else target
        status, fields, content = exchange(method, url, headers, body, self._timeout)
        head = [f"HTTP/1.1 {status} {_PHRASES.get(status, '')}".encode()]
        head += [b"%s: %s" % (name.encode(), value) for name, value in fields]
        return io.BufferedReader(io.BytesIO(b"\r\n".join([*head, b"", content])))

    def setsockopt(self, *_: object) -> None: ...

    def close(self) -> None: ...


def _unchunked(stream: io.BytesIO) -> bytes:
    chunks = []
    while size := int(stream.readline().partition(b";")[0], 16):
        chunks.append(stream.read(size))
        stream.readline()
    return b"".join(chunks)

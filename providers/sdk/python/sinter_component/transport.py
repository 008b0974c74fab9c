"""Sends requests through wasi:http."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from componentize_py_types import Err
from wit_world.imports import outgoing_handler, streams
from wit_world.imports import wasi_http_types as wasi

from sinter_sdk.http import HttpError

_LARGEST_WRITE = 4096
_LARGEST_READ = 1 << 16
_LONGEST_TIMEOUT = 1 << 31
_REFUSED = ("http request", "tls certificate", "destination ip prohibited", "configuration")
_NOT_SENT = ("dns", "destination", "connection refused", "connection timeout", "connection limit", "tls")

Fields = list[tuple[str, bytes]]


class Overdue(HttpError):
    """No answer came within the time that the request was given."""


def send(method: str, url: str, headers: Mapping[str, str], body: bytes) -> tuple[int, dict[str, str], bytes]:
    status, fields, content = exchange(
        method, url, [(name, it.encode()) for name, it in headers.items()], body
    )
    return status, as_text(fields), content


def as_text(fields: Fields) -> dict[str, str]:
    lines = [(name.lower(), value.decode(errors="replace")) for name, value in fields]
    headers = dict(lines)
    if "link" in headers:
        # A list's next page may be named in any of the lines.
        headers["link"] = ", ".join(value for name, value in lines if name == "link")
    return headers


def exchange(
    method: str, url: str, headers: Fields, body: bytes, timeout: float | None = None
) -> tuple[int, Fields, bytes]:
    request, options = _prepare(method, url, headers, body), None
    if timeout is not None:
        options = wasi.RequestOptions()
        options.set_first_byte_timeout(int(min(max(timeout, 0), _LONGEST_TIMEOUT) * 1e9))
    outgoing = request.body()
    try:
        with outgoing_handler.handle(request, options) as future:
            _write(outgoing, body)
            with future.subscribe() as ready:
                ready.block()
            outcome = future.get().value
        if isinstance(outcome, Err):
            raise _error(outcome.value)
        with outcome.value as response:
            with response.headers() as fields:
                received = fields.entries()
            return response.status(), received, _read(response)
    except Err as error:
        raise _error(error.value) from None


def _prepare(method: str, url: str, headers: Fields, body: bytes) -> Any:
    parts = urlsplit(url)
    schemes = {"http": wasi.Scheme_Http, "https": wasi.Scheme_Https}
    if parts.scheme not in schemes:
        raise HttpError("the URL must start with http:// or https://", "permanent")
    if body:
        headers = [
            *(it for it in headers if it[0] != "content-length"),
            ("content-length", b"%d" % len(body)),
        ]
    try:
        fields = wasi.Fields.from_list(headers)
        request = wasi.OutgoingRequest(fields)
        request.set_method(wasi.Method_Other(method))
        request.set_scheme(schemes[parts.scheme]())
        request.set_authority(parts.netloc)
        request.set_path_with_query((parts.path or "/") + (f"?{parts.query}" if parts.query else ""))
    except Err:
        raise HttpError("the method, the URL or a header is not valid", "permanent") from None
    return request


def _write(outgoing: Any, body: bytes) -> None:
    try:
        with outgoing.write() as stream:
            for start in range(0, len(body), _LARGEST_WRITE):
                stream.blocking_write_and_flush(body[start : start + _LARGEST_WRITE])
        wasi.OutgoingBody.finish(outgoing, None)
    except Err:
        # The other side stopped listening, and the response says why.
        return


def _read(response: Any) -> bytes:
    chunks = []
    with response.consume() as incoming, incoming.stream() as stream:
        try:
            while True:
                chunks.append(stream.blocking_read(_LARGEST_READ))
        except Err as end:
            if not isinstance(end.value, streams.StreamError_Closed):
                raise HttpError("the response broke off", "interrupted") from None
    return b"".join(chunks)


def _error(code: Any) -> HttpError:
    words = " ".join(re.findall("[A-Z][a-z]*", type(code).__name__.removeprefix("ErrorCode_"))).lower()
    detail = getattr(code, "value", None)
    message = f"{words}: {detail}" if isinstance(detail, str) else words
    if isinstance(code, wasi.ErrorCode_ConnectionReadTimeout):
        return Overdue(message, "interrupted")
    if words.startswith(_REFUSED):
        return HttpError(message, "permanent")
    return HttpError(message, "transient" if words.startswith(_NOT_SENT) else "interrupted")

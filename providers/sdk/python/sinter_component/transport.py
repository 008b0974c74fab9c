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
_REFUSED = ("http request", "tls certificate", "destination ip prohibited", "configuration")
_NOT_SENT = ("dns", "destination", "connection refused", "connection timeout", "connection limit", "tls")


def send(method: str, url: str, headers: Mapping[str, str], body: bytes) -> tuple[int, dict[str, str], bytes]:
    request = _prepare(method, url, headers, body)
    outgoing = request.body()
    try:
        future = outgoing_handler.handle(request, None)
        _write(outgoing, body)
        with future.subscribe() as ready:
            ready.block()
        outcome = future.get().value
        if isinstance(outcome, Err):
            raise _error(outcome.value)
        response = outcome.value
        with response.headers() as fields:
            lines = [(name.lower(), value.decode(errors="replace")) for name, value in fields.entries()]
        received = dict(lines)
        if "link" in received:
            # A list's next page may be named in any of the lines.
            received["link"] = ", ".join(value for name, value in lines if name == "link")
        return response.status(), received, _read(response)
    except Err as error:
        raise _error(error.value) from None


def _prepare(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Any:
    parts = urlsplit(url)
    schemes = {"http": wasi.Scheme_Http, "https": wasi.Scheme_Https}
    if parts.scheme not in schemes:
        raise HttpError("the URL must start with http:// or https://", "permanent")
    if body:
        headers = {**headers, "content-length": str(len(body))}
    try:
        fields = wasi.Fields.from_list([(name, value.encode()) for name, value in headers.items()])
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
    if words.startswith(_REFUSED):
        return HttpError(message, "permanent")
    return HttpError(message, "transient" if words.startswith(_NOT_SENT) else "interrupted")

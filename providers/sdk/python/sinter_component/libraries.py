"""Fits ordinary libraries to the sandbox as they are imported, early or late."""

import sys
import time
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from . import tls, web


def _fit_http_client(module: Any) -> None:
    module.HTTPConnection.connect = web.connector("http")
    module.HTTPSConnection.connect = web.connector("https")


def _fit_urllib(module: Any) -> None:
    real = module.AbstractHTTPHandler.do_open

    def do_open(*arguments: Any, **options: Any) -> Any:
        try:
            return real(*arguments, **options)
        except web.RequestError as error:
            raise module.URLError(error) from error

    module.AbstractHTTPHandler.do_open = do_open


def _fit_urllib3(module: Any) -> None:
    """requests, botocore and most vendors' clients send through it."""
    _fit_http_client(module)
    connect = module.HTTPSConnection.connect

    def connect_verified(self: Any) -> None:
        connect(self)
        self.is_verified = True

    module.HTTPSConnection.connect = connect_verified


def _fit_waiting(module: Any) -> None:
    """Nothing comes unasked: neither the end of an idle connection, nor a `100 Continue`."""
    real = module.wait_for_read
    module.wait_for_read = lambda sock, timeout=None: not isinstance(sock, web.Wire) and real(sock, timeout)


def _fit_requests(_: Any) -> None:
    """Each request imports these, which a call would have to compile first."""
    for name in ("encodings.idna", "netrc"):
        __import__(name)


def _fit_httpx(module: Any) -> None:
    def handle(_: object, request: Any) -> Any:
        headers = [(name.decode("latin-1"), value) for name, value in request.headers.raw]
        timeout = request.extensions.get("timeout", {}).get("read")
        url = request.url
        address = f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode()}"
        try:
            status, fields, body = web.exchange(request.method, address, headers, request.read(), timeout)
        except web.RequestTimeout as error:
            raise module.ReadTimeout(str(error)) from error
        except web.RequestError as error:
            raise (module.ReadError if error.may_have_arrived else module.ConnectError)(str(error)) from error
        received = [(name.encode(), value) for name, value in fields]
        return module.Response(status, headers=received, stream=sys.modules["httpx"].ByteStream(body))

    async def handle_async(self: object, request: Any) -> Any:
        await request.aread()
        return handle(self, request)

    def initialize(self: Any, *_: object, **__: object) -> None:
        self._pool = _NoPool()

    module.HTTPTransport.__init__ = module.AsyncHTTPTransport.__init__ = initialize
    module.HTTPTransport.handle_request = handle
    module.AsyncHTTPTransport.handle_async_request = handle_async


class _NoPool:
    """The host keeps the connections, so a transport of httpx has none to open or close."""

    def close(self, *_: object) -> None: ...

    async def aclose(self, *_: object) -> None: ...

    __enter__ = __exit__ = close
    __aenter__ = __aexit__ = aclose


def _fit_asyncio(module: Any) -> None:
    """A loop makes a pair of sockets for threads and signals to wake it by. WASI has none of the three."""
    loop = module.BaseSelectorEventLoop

    def prepare(self: Any) -> None:
        select = self._selector.select

        def wait(timeout: float | None = None) -> Any:
            if self._selector.get_map():
                return select(timeout)
            if timeout is None:
                raise RuntimeError("the event loop waits, and nothing can wake it")
            time.sleep(timeout)
            return []

        self._selector.select, self._csock = wait, None

    loop._make_self_pipe, loop._close_self_pipe = prepare, lambda _: None


_FITTINGS: dict[str, Callable[[Any], None]] = {
    "asyncio.selector_events": _fit_asyncio,
    "http.client": _fit_http_client,
    "httpx._transports.default": _fit_httpx,
    "requests": _fit_requests,
    "urllib.request": _fit_urllib,
    "urllib3.connection": _fit_urllib3,
    "urllib3.util.wait": _fit_waiting,
}


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _FITTINGS else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_fit(module: Any) -> None:
                execute(module)
                _FITTINGS[name](module)

            vars(spec.loader)["exec_module"] = execute_and_fit
        return spec


def install() -> None:
    sys.modules["ssl"] = tls
    sys.meta_path.insert(0, _Finder())

"""Connections that the host holds, in the shape of sockets. Only these can go on in TLS."""

import contextlib
import errno
import socket
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from componentize_py_types import Err
from wit_world.imports import tcp

_LARGEST_PIECE = 64 << 10
_CODES = {
    tcp.ErrorKind.DENIED: errno.EACCES,
    tcp.ErrorKind.REFUSED: errno.ECONNREFUSED,
    tcp.ErrorKind.BROKEN: errno.ECONNRESET,
    tcp.ErrorKind.INVALID: errno.EINVAL,
}

spoken: weakref.WeakSet[socket.socket] = weakref.WeakSet()
"""WASI's own sockets that have sent or received something."""

sent = False
"""This call has sent something over TCP."""


class SSLError(OSError):
    library = reason = None

    def __str__(self) -> str:
        return self.strerror or super().__str__()


class SSLCertVerificationError(SSLError, ValueError):
    pass


@contextlib.contextmanager
def os_errors() -> Iterator[None]:
    try:
        yield
    except Err as error:
        kind, message = error.value.kind, error.value.message
        if kind in (tcp.ErrorKind.UNTRUSTED, tcp.ErrorKind.TLS):
            raise (SSLError if kind is tcp.ErrorKind.TLS else SSLCertVerificationError)(1, message) from None
        if kind is tcp.ErrorKind.UNKNOWN_HOST:
            raise socket.gaierror(socket.EAI_NONAME, message) from None
        raise OSError(_CODES.get(kind, errno.EHOSTUNREACH), message) from None


class Connection:
    """It always blocks. No time-out but the call's ends a wait, and with one of 0 nothing is ever ready."""

    type = socket.SOCK_STREAM

    def __init__(self) -> None:
        self.held: Any = None
        self.address = ("", 0)
        self._timeout: float | None = None
        self._io_refs, self._closed = 0, False

    def connect(self, address: tuple[str, int]) -> None:
        host, port = address[:2]
        if not isinstance(host, str) or not isinstance(port, int) or not 0 <= port <= 0xFFFF:
            raise ValueError("an address is a host's name and a port from 0 to 65535")
        with os_errors():
            self.held, self.address = tcp.Connection.open(host, port), (host, port)

    def _open(self) -> Any:
        if self.held is None:
            raise OSError(errno.ENOTCONN, "the connection is closed")
        return self.held

    def recv(self, size: int, flags: int = 0) -> bytes:
        if flags or size < 0:
            raise ValueError("the host's connections take no flags, and no negative size")
        if self._timeout == 0:
            raise BlockingIOError(errno.EWOULDBLOCK, "the host's connections cannot be polled")
        with os_errors():
            return bytes(self._open().read(min(size, _LARGEST_PIECE)))

    def recv_into(self, buffer: Any, size: int = 0, flags: int = 0) -> int:
        view = memoryview(buffer).cast("B")
        data = self.recv(size or len(view), flags)
        view[: len(data)] = data
        return len(data)

    def send(self, data: Any, flags: int = 0) -> int:
        global sent
        view, sent = memoryview(data).cast("B"), True
        with os_errors():
            for start in range(0, len(view), _LARGEST_PIECE):
                self._open().write(bytes(view[start : start + _LARGEST_PIECE]))
        return len(view)

    def sendall(self, data: Any, flags: int = 0) -> None:
        self.send(data, flags)

    makefile = vars(socket.socket)["makefile"]

    def _decref_socketios(self) -> None:
        """A file of `makefile` calls this as it closes."""
        self._io_refs -= 1
        if self._closed:
            self.close()

    def close(self) -> None:
        self._closed = True
        if self.held is not None and not self._io_refs:
            self.held.__exit__(None, None, None)
            self.held = None

    def shutdown(self, how: int) -> None:
        if how != socket.SHUT_RDWR:
            raise OSError(errno.ENOTSUP, "the host's connections cannot be half closed")

    def getpeername(self) -> tuple[str, int]:
        return self.address

    def gettimeout(self) -> float | None:
        return self._timeout

    def settimeout(self, seconds: float | None) -> None:
        self._timeout = seconds

    def setblocking(self, blocking: bool) -> None:
        self._timeout = None if blocking else 0

    def setsockopt(self, *_: object) -> None:
        """The host chooses the options."""

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(address: tuple[str, int], *_: object, **__: object) -> Connection:
    connection = Connection()
    connection.connect(address)
    return connection


def install() -> None:
    def noting(method: Callable[..., Any], sends: bool) -> Callable[..., Any]:
        def noted(self: socket.socket, *arguments: Any, **options: Any) -> Any:
            global sent
            sent |= sends
            spoken.add(self)
            return method(self, *arguments, **options)

        return noted

    for name in ("send", "sendall", "recv", "recv_into"):
        setattr(socket.socket, name, noting(getattr(socket.socket, name), name.startswith("send")))


@contextlib.contextmanager
def unavailable() -> Iterator[None]:
    """For the build. libc keeps the network's handle from its first use, and in a call that means nothing."""

    def refuse(*_: object, **__: object) -> None:
        raise OSError(errno.ENETDOWN, "there is no network while a provider is built")

    places = [
        (socket.socket, "__init__"),
        (vars(socket)["_socket"], "getaddrinfo"),
        (socket, "gethostbyname"),
    ]
    originals = [(owner, name, getattr(owner, name)) for owner, name in places if hasattr(owner, name)]
    for owner, name, _ in originals:
        setattr(owner, name, refuse)
    yield
    for owner, name, original in originals:
        setattr(owner, name, original)

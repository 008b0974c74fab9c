"""Stands in for `ssl`, which needs OpenSSL: a client's part of it, with the host's TLS."""

import base64
import enum
import os
import socket
from typing import Any

from wit_world.imports import tcp

from . import sockets
from .sockets import SSLCertVerificationError, SSLError

CertificateError = SSLCertVerificationError

VerifyMode = enum.IntEnum("VerifyMode", {"CERT_NONE": 0, "CERT_OPTIONAL": 1, "CERT_REQUIRED": 2})
CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = VerifyMode
Purpose = enum.Enum("Purpose", ["SERVER_AUTH", "CLIENT_AUTH"])


class TLSVersion(enum.IntEnum):
    MINIMUM_SUPPORTED = -2
    MAXIMUM_SUPPORTED = -1
    SSLv3 = 0x300
    TLSv1 = 0x301
    TLSv1_1 = 0x302
    TLSv1_2 = 0x303
    TLSv1_3 = 0x304


PROTOCOL_TLS = PROTOCOL_SSLv23 = 2
PROTOCOL_TLSv1_2, PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER = 5, 16, 17
# What these switch off, the host never does.
OP_ALL = OP_NO_SSLv2 = OP_NO_SSLv3 = OP_NO_TLSv1 = OP_NO_TLSv1_1 = OP_NO_COMPRESSION = OP_NO_TICKET = 0
VERIFY_DEFAULT = VERIFY_X509_PARTIAL_CHAIN = VERIFY_X509_STRICT = 0
HAS_ALPN = HAS_SNI = HAS_TLSv1_2 = HAS_TLSv1_3 = HAS_NEVER_CHECK_COMMON_NAME = True
# Libraries read these to learn whether TLS is recent enough.
OPENSSL_VERSION = "OpenSSL 3.0.0, in whose place is the host's TLS"
OPENSSL_VERSION_INFO, OPENSSL_VERSION_NUMBER = (3, 0, 0, 0, 0), 0x30000000


class SSLWantReadError(SSLError): ...


class SSLWantWriteError(SSLError): ...


class SSLSyscallError(SSLError): ...


class SSLZeroReturnError(SSLError): ...


class SSLEOFError(SSLError): ...


class SSLObject:
    """Libraries name it in annotations. The host encrypts only what it sends itself, so none can be made."""


class MemoryBIO(SSLObject): ...


class SSLSession(SSLObject): ...


class SSLContext:
    def __init__(self, protocol: int = PROTOCOL_TLS) -> None:
        self.protocol = protocol
        self.check_hostname = protocol == PROTOCOL_TLS_CLIENT
        self.verify_mode = CERT_REQUIRED if self.check_hostname else CERT_NONE
        self.hostname_checks_common_name = True
        self.minimum_version, self.maximum_version = TLSVersion.TLSv1_2, TLSVersion.MAXIMUM_SUPPORTED
        self.options = self.verify_flags = 0
        self.post_handshake_auth = None
        self._authorities: list[str] = []
        self._identity: Any = None
        self._protocols: list[str] = []

    def load_default_certs(self, purpose: object = None) -> None:
        """The host trusts the system's authorities unless it is given others."""

    set_default_verify_paths = load_default_certs

    def load_verify_locations(self, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        paths = [entry.path for entry in os.scandir(capath) if entry.is_file()] if capath else []
        self._authorities += [_read(path) for path in [cafile, *paths] if path]
        if cadata:
            self._authorities.append(cadata if isinstance(cadata, str) else DER_cert_to_PEM_cert(cadata))
        if not self._authorities:
            raise SSLError(1, "no authority's certificate was given")

    def load_cert_chain(self, certfile: Any, keyfile: Any = None, password: object = None) -> None:
        if password is not None:
            raise SSLError(1, "the host's TLS takes no key that has a password")
        self._identity = tcp.Identity(_read(certfile), _read(keyfile or certfile))

    def set_alpn_protocols(self, protocols: list[str]) -> None:
        self._protocols = list(protocols)

    def set_ciphers(self, ciphers: str) -> None:
        """The host chooses them."""

    def wrap_socket(
        self,
        sock: Any,
        server_side: bool = False,
        do_handshake_on_connect: bool = True,
        suppress_ragged_eofs: bool = True,
        server_hostname: str | None = None,
        session: object = None,
    ) -> "SSLSocket":
        if server_side or self.minimum_version > TLSVersion.TLSv1_2:
            raise SSLError(1, "the host's TLS is a client's, and takes both TLS 1.2 and 1.3")
        if self.check_hostname and not server_hostname:
            raise ValueError("`check_hostname` needs a `server_hostname`")
        secured = SSLSocket(self, server_hostname)
        if isinstance(sock, sockets.Connection):
            secured.held, secured.address, sock.held = sock.held, sock.address, None
            secured.do_handshake()
        elif address := _give_up(sock):
            secured.connect(address)
        return secured

    def _settings(self, name: str | None) -> Any:
        if self.check_hostname:
            check = tcp.Check_Full(tcp.Names.CURL if self.hostname_checks_common_name else tcp.Names.STRICT)
        else:
            check = tcp.Check_Nothing() if self.verify_mode == CERT_NONE else tcp.Check_Chain()
        return tcp.Tls(check, "\n".join(self._authorities) or None, name, self._identity, self._protocols)


class SSLSocket(sockets.Connection):
    def __init__(self, context: SSLContext, server_hostname: str | None) -> None:
        super().__init__()
        self.context, self.server_hostname = context, server_hostname
        self._session: Any = None

    def connect(self, address: tuple[str, int]) -> None:
        super().connect(address)
        self.do_handshake()

    def do_handshake(self) -> None:
        if self._session is None:
            with sockets.os_errors():
                self._session = self._open().start_tls(self.context._settings(self.server_hostname))

    def getpeercert(self, binary_form: bool = False) -> bytes | dict[str, Any]:
        """The host has checked it, and gives it only in DER."""
        return bytes(self._session.certificate) if binary_form else {}

    def selected_alpn_protocol(self) -> Any:
        return self._session.protocol

    def read(self, size: int = 1024) -> bytes:
        return self.recv(size)

    def write(self, data: bytes) -> int:
        return self.send(data)


def create_default_context(
    purpose: object = None, *, cafile: Any = None, capath: Any = None, cadata: Any = None
) -> SSLContext:
    context = SSLContext(PROTOCOL_TLS_CLIENT)
    if cafile or capath or cadata:
        context.load_verify_locations(cafile, capath, cadata)
    return context


def _create_unverified_context(*_: object, **__: object) -> SSLContext:
    return SSLContext()


# The standard library's clients call these.
_create_default_https_context, _create_stdlib_context = create_default_context, _create_unverified_context


def DER_cert_to_PEM_cert(der: bytes) -> str:
    return f"-----BEGIN CERTIFICATE-----\n{base64.encodebytes(der).decode()}-----END CERTIFICATE-----\n"


def _give_up(sock: socket.socket) -> tuple[str, int] | None:
    """Closes one of WASI's sockets, which the host cannot take over, and gives the address to open anew."""
    if sock in sockets.spoken:
        raise SSLError(1, "to start TLS after clear text, open the connection with `sinter_sdk.net.connect`")
    with sock:
        try:
            host, port, *_ = sock.getpeername()
        except OSError:
            return None
    return host, port


def _read(path: Any) -> str:
    with open(path, errors="replace") as file:
        return file.read()

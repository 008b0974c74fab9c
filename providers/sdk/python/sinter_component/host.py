"""Puts the host behind what the SDK does with the operating system in a unit test."""

import errno
import logging
import os
import sys
from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from wit_world.imports import host, modes

from sinter_sdk import files, http, net
from sinter_sdk.schema import masked

from . import sockets, transport, wire

_LEVELS = [(logging.ERROR, "ERROR"), (logging.WARNING, "WARN"), (logging.INFO, "INFO")]
_FILE_ERRORS = {
    modes.Error_Denied: errno.EACCES,
    modes.Error_NotFound: errno.ENOENT,
    modes.Error_Exists: errno.EEXIST,
}


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = next((name for least, name in _LEVELS if record.levelno >= least), "DEBUG")
        try:
            log(level, self.format(record))
        except Exception:
            self.handleError(record)


def install() -> None:
    http.transport = transport.send
    for stream in (sys.stdout, sys.stderr):
        vars(stream)["write"] = lambda text, write=stream.write: write(masked(text))
    vars(net).update(connect=sockets.connect)
    vars(files).update(mode=_on_file(modes.get), set_mode=_on_file(modes.set), create=_on_file(modes.create))


def enter() -> None:
    """Until a call begins there is no host to log to. A provider's own handlers replace this one."""
    logging.lastResort = _HANDLER


def log(level: str, message: str) -> None:
    host.log(host.Level[level], masked(wire.text(message, "a message")))


def _on_file(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(path: str | os.PathLike[str], mode: int | None = None) -> Any:
        if mode is not None and not 0 <= mode <= 0o777:
            raise ValueError(f"a mode is at most 0o777, not {mode:#o}")
        try:
            return function(os.path.abspath(path), *([] if mode is None else [mode]))
        except Err as error:
            code = _FILE_ERRORS.get(type(error.value), errno.EIO)
            raise OSError(code, getattr(error.value, "value", os.strerror(code)), os.fspath(path)) from None

    return call


_HANDLER = _Handler()

"""Keeps the files of the standard library, the packages and the project readable after the build.

A call has no file system but its granted folders. With these files at the paths that they had, a late
import, a package's data and its metadata work by Python's own means.
"""

import _io
import builtins
import errno
import io
import marshal
import os
import posix

# componentize-py imports this after the provider, when no bytecode is kept any more.
import random  # noqa: F401
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

# Where componentize-py shows each of them. What sinter_build has prepared is at /1.
LIBRARY, PROJECT, PACKAGES = ROOTS = ("/python", "/0", "/2")
_LEFT_OUT = ("__pycache__", "ensurepip", "idlelib", "site-packages", "test", "tkinter", "turtledemo")

_files: dict[str, bytes] = {}
_folders: dict[str, set[str]] = {}


def install() -> None:
    """Comes before any library can keep `open` for itself. Until `fill`, all goes to the real files."""
    # The import system uses `posix`. To all else a root is absent, as a granted folder may have its name.
    diversions: list[tuple[object, str, Callable[..., Any]]] = [
        (builtins, "open", _open),
        (io, "open", _open),
        (io, "open_code", _open_code),
        (_io, "open_code", _open_code),
        (os, "lstat", _stat),
        (os, "stat", _stat),
        (os, "listdir", _list),
        (os, "scandir", _scan),
        (posix, "stat", _stat),
        (posix, "listdir", _list),
    ]
    for module, name, function in diversions:
        real = getattr(module, name)
        setattr(module, name, diverted := _diverted(real, function, with_roots=module is posix))
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if real in able:
                able.add(diverted)


def fill() -> None:
    with open("/1/bundle", "rb") as packed:
        _files.update(_standard_library() | marshal.load(packed))
    _folders.update((root, set()) for root in ROOTS)
    for path in _files:
        while path not in ROOTS:
            path, _, name = path.rpartition("/")
            _folders.setdefault(path, set()).add(name)
    sys.pycache_prefix, sys.dont_write_bytecode = None, True


def enter() -> None:
    """Leaves a call nothing to import from but the bundle."""
    sys.path[:] = [entry for entry in sys.path if entry in _folders]


def read(path: str) -> bytes | None:
    return zlib.decompress(_files[path]) if path in _files else None


def _standard_library() -> dict[str, bytes]:
    kept = f"/1/library-{zlib.crc32(sys.version.encode()):x}"
    if not os.path.exists(kept):
        # Each file is written at once. What is freed between live objects would stay in the snapshot.
        with open(f"{kept}.partial", "wb") as partial:
            for folder, folders, names in os.walk(LIBRARY):
                folders[:] = [name for name in folders if name not in _LEFT_OUT]
                for name in names:
                    with open(f"{folder}/{name}", "rb") as file:
                        marshal.dump((file.name, zlib.compress(file.read(), 1)), partial)
            marshal.dump(None, partial)
        os.replace(partial.name, kept)
    with open(kept, "rb") as packed:
        return dict(iter(lambda: marshal.load(packed), None))


def _diverted(real: Callable[..., Any], ours: Callable[..., Any], *, with_roots: bool) -> Callable[..., Any]:
    def function(*arguments: Any, **options: Any) -> Any:
        given = arguments[0] if arguments and _files else None
        path = os.path.normpath(os.fsdecode(given)) if isinstance(given, (str, os.PathLike)) else ""
        if path in ROOTS and not with_roots:
            try:
                return real(*arguments, **options)
            except OSError:
                # importlib.metadata lists them.
                if ours is not _list:
                    raise
        elif path not in _files and path not in _folders:
            if ours is _open_code and os.path.dirname(path).removesuffix("/__pycache__") in _folders:
                raise _error(errno.ENOENT, path)
            return real(*arguments, **options)
        return ours(path, *arguments[1:], **options)

    return function


def _error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


def _open(
    path: str,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    *_: object,
    **__: object,
) -> io.IOBase:
    if set(mode) - set("rbt"):
        raise _error(errno.EROFS, path)
    binary = _open_code(path)
    return binary if "b" in mode else io.TextIOWrapper(binary, encoding or "utf-8", errors, newline)


def _open_code(path: str) -> io.BytesIO:
    content = read(path)
    if content is None:
        raise _error(errno.EISDIR, path)
    file = io.BytesIO(content)
    file.name = path
    return file


def _stat(path: str, **_: object) -> os.stat_result:
    content = read(path)
    mode = stat.S_IFDIR | 0o555 if content is None else stat.S_IFREG | 0o444
    return os.stat_result((mode, zlib.crc32(path.encode()), 0, 1, 0, 0, len(content or b""), 0, 0, 0))


def _list(path: str) -> list[str]:
    if path not in _folders:
        raise _error(errno.ENOTDIR, path)
    return sorted(_folders[path])


class _Entry:
    """As `os.DirEntry`."""

    def __init__(self, folder: str, name: str) -> None:
        self.name, self.path = name, f"{folder}/{name}"

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, **_: object) -> bool:
        return self.path in _folders

    def is_file(self, **_: object) -> bool:
        return self.path in _files

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, **_: object) -> os.stat_result:
        return _stat(self.path)


class _scan:
    """As `os.scandir`."""

    def __init__(self, path: str) -> None:
        self._entries = iter([_Entry(path, name) for name in _list(path)])

    def __iter__(self) -> Iterator[_Entry]:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> Iterator[_Entry]:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter([])

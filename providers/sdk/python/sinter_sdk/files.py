"""Permission bits, which `os` lacks in WebAssembly, within the folders that `allow.dirs` grants."""

import os

_Path = str | os.PathLike[str]


def mode(path: _Path) -> int:
    """Read, write and execute, for the owner, the group and others. A link is not followed."""
    return os.lstat(path).st_mode & 0o777


def set_mode(path: _Path, mode: int) -> None:
    os.chmod(path, mode)


def create(path: _Path, mode: int) -> None:
    """Makes an empty file whose mode is at no time wider than `mode`, as a secret needs."""
    os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode))
    os.chmod(path, mode)

"""The project's own files. Only code and packages' data go into a component: the rest may be secret."""

import re
from collections.abc import Iterator
from pathlib import Path

# The provider's Python may be newer than this one, which could then not parse it.
_IMPORT = re.compile(r"(?:^|[:;])[ \t]*(?:from[ \t]+(\w[\w.]*)[ \t]+import\b|import[ \t]+([\w., \t]+))", re.M)
_TEST = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py|tests?")


def imports(project: Path) -> set[str]:
    """The modules that provider.py names in an import, at any depth, or that the project's others then do."""
    found, seen, waiting = {"provider"}, {"provider"}, ["provider"]
    while waiting:
        name = waiting.pop()
        for file in (*_walk(project / f"{name}.py"), *_walk(project / name)):
            text = file.read_text("utf-8-sig", "replace") if file.suffix == ".py" else ""
            for source, listed in _IMPORT.findall(text):
                found.update(words[0] for item in (source or listed).split(",") if (words := item.split()))
        fresh = {module.partition(".")[0] for module in found} - seen - {""}
        seen |= fresh
        waiting.extend(fresh)
    return found


def files(project: Path, imported: set[str]) -> Iterator[str]:
    for entry in sorted(project.iterdir()):
        is_package = (entry / "__init__.py").is_file()
        is_imported = any(module.partition(".")[0] == entry.name for module in imported)
        if is_package or is_imported or entry.suffix == ".py":
            wanted = (file for file in _walk(entry) if is_package or file.suffix == ".py")
            yield from (file.relative_to(project).as_posix() for file in wanted)


def _walk(path: Path) -> Iterator[Path]:
    if path.name.startswith(".") or path.name == "__pycache__" or _TEST.fullmatch(path.name):
        return
    if path.is_file():
        yield path
    elif path.is_dir():
        for entry in sorted(path.iterdir()):
            if not (entry.is_symlink() and entry.is_dir()):
                yield from _walk(entry)

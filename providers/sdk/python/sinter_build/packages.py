"""The installed packages that a provider needs, and whether they can run in WebAssembly."""

import csv
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# These work on a provider, and are no part of it.
_TOOLS = ("componentize-py", "pip", "pytest", "sinter-sdk")
_REQUIREMENT = re.compile(
    r"(?:\S*/)?([A-Za-z0-9][\w.-]*?)(?:-\d\S*\.(?:whl|tar\.gz))?\s*(?:\[(.*?)])?(?![\w./:-])"
)
_NATIVE = re.compile(r"\.(pyd|dll|dylib|so(\.\d+)*)$")
# The others of an installed package's records may name paths of this machine.
_METADATA = ("METADATA", "entry_points.txt", "top_level.txt")


@dataclass
class Package:
    name: str
    site: Path
    records: Path
    files: list[str]
    wanted_by: str | None = None

    @property
    def modules(self) -> set[str]:
        code = (file for file in self.files if file.endswith(".py") or _NATIVE.search(file))
        return {re.split("[/.]", file)[0] for file in code}

    def requirements(self, extra: str) -> Iterator[str]:
        """What an extra needs, or with "" the package itself. pip has decided the other markers."""
        head = (self.records / "METADATA").read_text("utf-8", "replace").partition("\n\n")[0]
        for line in re.findall(r"^Requires-Dist: *(.*)", head, re.M):
            if extra in (list(map(_normal, re.findall(r"""extra *== *["'](.*?)["']""", line))) or [""]):
                yield line

    def contents(self) -> Iterator[str]:
        for file in self.files:
            folder, _, name = file.partition("/")
            is_used = (
                name in _METADATA if folder == self.records.name else not file.endswith((".pyc", ".pth"))
            )
            if is_used and not _NATIVE.search(file):
                yield file

    def refusal(self, imported: set[str]) -> str | None:
        native = [file for file in self.files if _NATIVE.search(file) and not self._is_dispensable(file)]
        if not native or self._falls_back(native, imported):
            return None
        reason = f", which `{self.wanted_by}` needs," if self.wanted_by else ""
        return (
            f"the package `{self.name}`{reason} has native code ({native[0]}), which cannot run in a "
            "provider; use a package or a release that is pure Python, or, if only tests need it, take it "
            "out of requirements.txt"
        )

    def _is_dispensable(self, file: str) -> bool:
        """It is WebAssembly, or was compiled from Python that lies beside it."""
        stem = _stem(file)
        with open(self.site / file, "rb") as binary:
            return binary.read(4) == b"\0asm" or stem.endswith("__mypyc") or f"{stem}.py" in self.files

    def _falls_back(self, native: list[str], imported: set[str]) -> bool:
        """Whether the package asks for its native code and carries on without it, as PyYAML does."""
        modules = {name for name in self.modules if name.isidentifier() and not name.startswith("_")}
        modules |= {name for name in imported if name.partition(".")[0] in self.modules}
        absent = ",".join(_stem(file).replace("/", ".") for file in native)
        trial = [sys.executable, "-IB", str(Path(__file__).with_name("trial.py")), str(self.site), absent]
        return subprocess.run([*trial, *sorted(modules)], capture_output=True).returncode == 0


def needed(site: Path, requirements: Path, imported: set[str]) -> list[Package]:
    """Those that are listed or imported, and theirs. The environment may hold others, such as linters."""
    installed = {package.name: package for package in _installed(site) if package.name not in _TOOLS}
    tops = {module.partition(".")[0] for module in imported}
    lines = [*_lines(requirements, set()), *(name for name, it in installed.items() if it.modules & tops)]
    waiting: list[tuple[str, str | None]] = [(line, None) for line in lines]
    found: dict[str, Package] = {}
    followed = set()
    while waiting:
        line, wanted_by = waiting.pop(0)
        parts = _REQUIREMENT.match(line)
        package = installed.get(_normal(parts[1])) if parts else None
        if not parts or not package:
            continue
        if package.name not in found:
            found[package.name], package.wanted_by = package, wanted_by
        for extra in map(_normal, ["", *(parts[2] or "").split(",")]):
            if (package.name, extra) not in followed:
                followed.add((package.name, extra))
                waiting.extend((line, wanted_by or package.name) for line in package.requirements(extra))
    return list(found.values())


def _installed(site: Path) -> Iterator[Package]:
    for record in sorted(site.glob("*.dist-info/RECORD")):
        rows = csv.reader(record.read_text("utf-8", "replace").splitlines())
        files = [row[0] for row in rows if row and not row[0].startswith(("..", "/"))]
        yield Package(_normal(record.parent.name.partition("-")[0]), site, record.parent, files)


def _lines(file: Path, seen: set[Path]) -> Iterator[str]:
    if file.resolve() in seen or not file.is_file():
        return
    seen.add(file.resolve())
    content = file.read_bytes()
    text = content.decode(
        "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", "replace"
    )
    for line in map(str.strip, text.splitlines()):
        if included := re.match(r"(?:-r|--requirement)[ =]*(\S+)", line):
            yield from _lines(file.parent / included[1], seen)
        else:
            yield line


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip()).lower()


def _stem(file: str) -> str:
    folder, slash, name = file.rpartition("/")
    return folder + slash + name.partition(".")[0]

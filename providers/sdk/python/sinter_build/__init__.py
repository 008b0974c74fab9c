"""Makes a component of a project. `sinter provider build` runs this in the project's environment."""

import marshal
import os
import shutil
import subprocess
import sys
import sysconfig
import zlib
from collections.abc import Iterable
from pathlib import Path

from . import packages, sources

_WORK = Path(".sinter-build")
_ENCLOSED = ("sinter_component", "sinter_sdk")


def main() -> None:
    """Takes the folder of the WIT and the file to write, with the project as the working directory."""
    wit, output = sys.argv[1:]
    project, site = Path(), Path(sysconfig.get_path("platlib"))
    tool = Path(sysconfig.get_path("scripts"), "componentize-py")
    if not tool.exists():
        sys.exit("error: `componentize-py` is not installed; add it to requirements.txt")
    imports = sources.imports(project)
    needed = packages.needed(site, project / "requirements.txt", imports)
    if refusals := [refusal for package in needed if (refusal := package.refusal(imports))]:
        sys.exit("\n".join(f"error: {refusal}" for refusal in refusals))

    _prepare_work()
    # componentize-py names each folder of the path by its number: see sinter_component/bundle.py.
    bundle = _pack("/0", project, sources.files(project, imports))
    bundle |= _pack("/2", site, (file for package in needed for file in package.contents()))
    (_WORK / "bundle").write_bytes(marshal.dumps(bundle, 2))
    command = ["--quiet", "-d", wit, "-w", "scripted", "componentize", "-p", ".", "-p", str(_WORK)]
    variables = {**os.environ, "VIRTUAL_ENV": sys.prefix, "RUST_BACKTRACE": "0"}
    sys.exit(subprocess.call([tool, *command, "sinter_component", "-o", output], env=variables))


def _prepare_work() -> None:
    """The folder keeps what no edit changes: the packed standard library, and the libraries' bytecode."""
    _WORK.mkdir(exist_ok=True)
    (_WORK / ".gitignore").write_text("*\n")
    # Bytecode is taken as fresh by a file's size and second, and a quick edit may change neither.
    shutil.rmtree(_WORK / "bytecode/0", ignore_errors=True)
    for name in _ENCLOSED:
        shutil.rmtree(_WORK / name, ignore_errors=True)
        shutil.copytree(
            Path(__file__).parent.with_name(name), _WORK / name, ignore=lambda *_: ["__pycache__"]
        )


def _pack(root: str, folder: Path, names: Iterable[str]) -> dict[str, bytes]:
    return {f"{root}/{name}": zlib.compress((folder / name).read_bytes()) for name in names}

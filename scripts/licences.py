#!/usr/bin/env python3
"""Writes THIRD-PARTY.txt and third-party/ into a folder: the crates in the binary, and their licence texts.

    scripts/licences.py FOLDER

The built-in providers are part of the binary, so their crates count too.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
WORKSPACES = {
    ROOT: ["--package", "sinter"],
    ROOT / "providers": ["--workspace", "--target", "wasm32-unknown-unknown"],
}
NOTICE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
NOT_TEXT = {".rs", ".py", ".toml", ".json", ".yml", ".tpl", ".c", ".h"}

Crate = dict[str, Any]


def cargo(folder: Path, *arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=folder, text=True)


def linked() -> dict[str, Crate]:
    crates = {}
    for folder, selection in WORKSPACES.items():
        tree = cargo(folder, "tree", "--edges", "normal", "--prefix", "none", "--format", "{p}", *selection)
        used = {tuple(line.split()[:2]) for line in tree.splitlines()}
        for crate in json.loads(cargo(folder, "metadata", "--format-version", "1"))["packages"]:
            if crate["source"] and (crate["name"], f"v{crate['version']}") in used:
                crates[f"{crate['name']}-{crate['version']}"] = crate
    return dict(sorted(crates.items()))


def own_texts(crate: Crate) -> dict[Path, bytes]:
    """At any depth, since a crate may hold a library in C."""
    folder = Path(crate["manifest_path"]).parent
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    named = (path for path in files if path.suffix not in NOT_TEXT and any(map(NOTICE.match, path.parts)))
    return {path: (folder / path).read_bytes() for path in named}


def shared_texts(crate: Crate, crates: dict[str, Crate]) -> dict[Path, bytes]:
    """For a crate that was published without the texts at the root of its repository."""
    licence = crate["license"] or ""
    for other in crates.values():
        is_sibling = crate["repository"] and crate["repository"] == other["repository"]
        # This text names no holder, so it is the same for all.
        is_alike = is_sibling or licence == "Apache-2.0 WITH LLVM-exception"
        if is_alike and licence == other["license"] and (texts := own_texts(other)):
            return texts
    choices = re.split(r" OR |/", licence)
    if "Apache-2.0" in choices:
        return {Path("LICENSE-APACHE"): (ROOT / "LICENSE-APACHE").read_bytes()}
    if "MIT" in choices:
        terms = (ROOT / "LICENSE-MIT").read_text()
        holders = ", ".join(crate["authors"]) or f"the authors of {crate['repository'] or crate['name']}"
        notice = f"This crate, by {holders}, declares the MIT licence without its text, which is:\n\n"
        return {Path("LICENSE-MIT"): (notice + terms[terms.index("Permission is") :]).encode()}
    return {}


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    out, crates = Path(sys.argv[1]), linked()
    lines = [
        "The binary is built from these crates, under these licences. Their texts are in third-party/.",
        "",
    ]
    lacking = []
    for name, crate in crates.items():
        texts = own_texts(crate) or shared_texts(crate, crates)
        if not texts:
            lacking.append(f"{name} ({crate['license']})")
        for path, text in texts.items():
            (out / "third-party" / name / path).parent.mkdir(parents=True, exist_ok=True)
            (out / "third-party" / name / path).write_bytes(text)
        lines.append(f"{crate['name']} v{crate['version']}: {crate['license']}")
    if lacking:
        sys.exit("no licence text was found for:\n" + "\n".join(lacking))
    (out / "THIRD-PARTY.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()

"""A script that imports modules as if no package had native code.

It takes the folder of packages, the names of one's native modules, and the modules to import. It succeeds
if they load although one of those was asked for.
"""

import importlib
import sys
from importlib.machinery import FileFinder, SourceFileLoader


class Witness:
    def __init__(self) -> None:
        self.asked: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self.asked.add(name)


def main(site: str, absent: str, *modules: str) -> None:
    def only_source(folder: str) -> FileFinder:
        if not folder.startswith(site):
            raise ImportError
        return FileFinder(folder, (SourceFileLoader, [".py"]))

    witness = Witness()
    sys.meta_path.insert(0, witness)
    sys.path_hooks.insert(0, only_source)
    sys.path.append(site)
    sys.path_importer_cache.clear()
    for module in modules:
        importlib.import_module(module)
    sys.exit(0 if witness.asked.intersection(absent.split(",")) else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])

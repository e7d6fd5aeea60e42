"""Lets a module import what the build did not: there are no files at run time, so the sources go into the snapshot."""

import linecache
import os
import sys
import zlib
from collections.abc import Sequence
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_loader
from types import ModuleType

# The parts of the standard library that are of no use without a terminal, a screen or processes.
LEFT_OUT = {"test", "idlelib", "tkinter", "turtledemo", "ensurepip", "pydoc_data", "_pyrepl", "venv", "site-packages"}


class Archive(MetaPathFinder):
    """The `.py` files on `sys.path`, compressed. It stands last in `sys.meta_path`."""

    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}
        self._folders: set[str] = set()
        for root in sys.path:
            for folder, below, names in os.walk(root):
                left_out = LEFT_OUT if folder == os.path.dirname(os.__file__) else ()
                below[:] = [name for name in below if name.isidentifier() and name not in left_out]
                self._folders.add(folder)
                for path in (f"{folder}/{name}" for name in names if name.endswith(".py")):
                    with open(path, "rb") as file:
                        self._files[path] = zlib.compress(file.read(), 1)

    def read(self, path: str) -> bytes:
        if path not in self._files:
            raise FileNotFoundError(f"`{path}` is not in the module: read a package's data when it is imported")
        return zlib.decompress(self._files[path])

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        stems = [f"{folder}/{name.rpartition('.')[2]}" for folder in (sys.path if path is None else path)]
        for stem in stems:
            for file in (f"{stem}/__init__.py", f"{stem}.py"):
                if file in self._files:
                    return spec_from_loader(name, _Loader(self, file))
        if folders := [stem for stem in stems if stem in self._folders]:
            namespace = ModuleSpec(name, None, is_package=True)
            namespace.submodule_search_locations = folders
            return namespace
        return None

    def take_over(self) -> None:
        """From now on nothing looks for a source file, which the host would count as reaching for one."""
        sys.meta_path[:] = [it for it in sys.meta_path if it is not PathFinder] + [self]
        sys.path_importer_cache.clear()
        linecache.clearcache()

        def lines_of(filename: str, module_globals: object = None) -> list[str]:
            if filename not in self._files:
                return []
            lines = [line.decode(errors="replace") for line in self.read(filename).splitlines(keepends=True)]
            linecache.cache[filename] = (0, None, lines, filename)
            return lines

        linecache.updatecache = lines_of


class _Loader(SourceLoader):
    def __init__(self, archive: Archive, path: str) -> None:
        self._archive, self._path = archive, path

    def get_filename(self, name: str | None = None) -> str:
        return self._path

    def get_data(self, path: str) -> bytes:
        return self._archive.read(path)

"""Lets a module import what the build did not: there are no files at run time, so they go into the snapshot."""

import io
import linecache
import os
import sys
import zipfile
from collections.abc import Iterator, Sequence
from importlib import metadata
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.resources.abc import Traversable, TraversableResources
from importlib.util import spec_from_loader
from types import ModuleType
from typing import Any

STANDARD_LIBRARY = os.path.dirname(linecache.__file__)

# The parts of it that are of no use without a terminal, a screen or processes.
LEFT_OUT = {"test", "idlelib", "tkinter", "turtledemo", "ensurepip", "pydoc_data", "_pyrepl", "venv", "lib"}


class Archive(metadata.DistributionFinder):
    """The sources on `sys.path`, and all files in the folder of installed `packages`, as a zip file in memory."""

    def __init__(self, packages: str) -> None:
        self._folders: set[str] = set()
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for root in sys.path:
                for folder, below, names in os.walk(root):
                    left_out = {"__pycache__", *(LEFT_OUT if folder == STANDARD_LIBRARY else ())}
                    below[:] = [name for name in below if name not in left_out]
                    self._folders.add(folder)
                    for path in (f"{folder}/{name}" for name in names if name.endswith(".py") or root == packages):
                        with open(path, "rb") as file:
                            archive.writestr(path[1:], file.read())
        self._zip = zipfile.ZipFile(buffer)
        self._files = {f"/{name}" for name in self._zip.namelist()}

    def read(self, path: str) -> bytes:
        if path not in self._files:
            raise FileNotFoundError(f"`{path}` is not in the module")
        return self._zip.read(path[1:])

    def folder(self, path: str) -> zipfile.Path:
        return zipfile.Path(self._zip, f"{path[1:]}/")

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

    def find_distributions(self, context: Any = None) -> Iterator[metadata.Distribution]:
        """Many packages ask `importlib.metadata` for their own version."""
        wanted = getattr(context, "name", None)
        for folder in sorted(it for it in self._folders if it.endswith(".dist-info")):
            if wanted is None or _normal(wanted) == _normal(os.path.basename(folder).partition("-")[0]):
                yield metadata.PathDistribution(self.folder(folder))  # type: ignore[arg-type, unused-ignore]

    def take_over(self) -> None:
        """From now on no import or trace looks for a file, which the host would count as reaching for one."""
        sys.meta_path[:] = [it for it in sys.meta_path if it is not PathFinder] + [self]
        sys.path_importer_cache.clear()
        for module in list(sys.modules.values()):
            spec = getattr(module, "__spec__", None)
            if spec and isinstance(spec.loader, SourceFileLoader):
                module.__loader__ = spec.loader = _Loader(self, spec.origin)

        def lines_of(filename: str, module_globals: object = None) -> list[str]:
            if filename not in self._files:
                return []
            lines = [line.decode(errors="replace") for line in self.read(filename).splitlines(keepends=True)]
            linecache.cache[filename] = (0, None, lines, filename)
            return lines

        linecache.clearcache()
        linecache.updatecache = lines_of


def _normal(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


class _Loader(SourceLoader):  # type: ignore[misc, unused-ignore]
    def __init__(self, archive: Archive, path: str) -> None:
        self._archive, self._path = archive, path

    def get_filename(self, name: str | None = None) -> str:
        return self._path

    def get_data(self, path: str) -> bytes:
        return self._archive.read(path)

    def get_resource_reader(self, name: str) -> TraversableResources:
        return _Resources(self._archive.folder(os.path.dirname(self._path)))


class _Resources(TraversableResources):
    def __init__(self, folder: Traversable) -> None:
        self._folder = folder

    def files(self) -> Traversable:
        return self._folder

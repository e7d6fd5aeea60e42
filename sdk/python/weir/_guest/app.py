"""The module's exports. Importing this imports the project, and checks its declarations."""

import gc
import urllib.request
from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from wit_world.imports import state

from weir import _decorators
from weir._context import Subtask
from weir._errors import DeclarationError, explain, placed
from weir._guest.archive import Archive
from weir._guest.http import WasiHandler
from weir._kinds.function import Function
from weir._wire import Batch, Failure, Outcome, Refusal

# componentize-py numbers the folders that `weir build` names.
PROJECT, PACKAGES = "/1", "/2"

# `weir build` shows this file in place of componentize-py's own messages.
COMPLAINT = f"{PROJECT}/.error"

# A call makes tens of thousands of tuples, which the collector would otherwise look through again and again.
OBJECTS_BETWEEN_COLLECTIONS = 50_000


def _load() -> dict[str, Function]:
    urllib.request.install_opener(urllib.request.build_opener(WasiHandler()))
    try:
        __import__("functions")
        return _decorators.functions(_decorators.declarations)
    except BaseException as error:
        with open(COMPLAINT, "w", encoding="utf-8") as file:
            file.write(str(error) if isinstance(error, DeclarationError) else explain(error).message)
        raise


_functions = _load()
Archive(PACKAGES).take_over()
# What exists now is never looked at again, so its pages stay shared between instances.
gc.collect()
gc.freeze()
gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)

# The one function that this instance serves.
_opened: Any = None


# The host reads a result's bytes in place, after the call has returned. See `leak.rs` in Weir's toolchain.
_lent: Any = None


def _call(method: Callable[..., Any], *arguments: Any) -> Any:
    global _lent
    _lent = None
    try:
        _lent = method(*arguments)
    except Refusal as refusal:
        cause = refusal.cause
        raise Err(_placed(cause) if isinstance(cause, Failure) else cause) from None
    if isinstance(_lent, Outcome):
        _lent.failures[:] = map(_placed, _lent.failures)
    return _lent


def _placed(failure: Failure) -> Failure:
    return Failure(failure.row, placed(failure.error, _opened.main.function))


class _Describing:
    def describe(self) -> list[Any]:
        return [it.signature() for it in _functions.values() if it.interface == type(self).__name__.lower()]


class Module(_Describing):
    def open(self, function: str, config: Batch, subtask: Any) -> None:
        global _opened
        _opened = _functions[function]
        _call(_opened.open, config, Subtask(subtask.index, subtask.count))

    def close(self) -> None:
        _call(_opened.close)


class Transform:
    def apply(self, batch: Batch) -> Any:
        return _call(_opened.apply, batch)

    def partition(self, keys: Batch, partitions: int) -> Any:
        return _call(_opened.partition, keys, partitions)


class Fold:
    def reduce(self, *arguments: Any) -> Any:
        return _call(_opened.reduce, *arguments)

    def accumulate(self, *arguments: Any) -> Any:
        return _call(_opened.accumulate, *arguments)


class Process(_Describing):
    def run(self, *arguments: Any) -> Any:
        return _call(_opened.run, state, *arguments)


class Source(_Describing):
    def read(self, position: Batch) -> Any:
        return _call(_opened.read, position)


class Sink(_Describing):
    def write(self, batch: Batch) -> Any:
        return _call(_opened.write, batch)

    def flush(self) -> None:
        _call(_opened.flush)

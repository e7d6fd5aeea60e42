"""The decorators. Each notes a function or a class for the build, and leaves it as it is for tests."""

import inspect
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, overload

from weir._errors import DeclarationError, shown_path
from weir._kinds.function import Function
from weir._kinds.process import Process
from weir._members import equip

F = TypeVar("F", bound=Callable[..., Any])


class Declaration(NamedTuple):
    kind: type[Function]
    name: str
    target: Any
    place: str


declarations: list[Declaration] = []


class Decorator:
    """Used as `@weir.map`, or as `@weir.map(name="other")` for another name in the job."""

    def __init__(self, kind: type[Function]) -> None:
        self._kind = kind

    @overload
    def __call__(self, target: F) -> F: ...
    @overload
    def __call__(self, *, name: str) -> Callable[[F], F]: ...
    def __call__(self, target: Any = None, *, name: str | None = None) -> Any:
        caller = inspect.stack(0)[1]
        place = f"{shown_path(caller.filename)}:{caller.lineno}"

        def declare(target: Any) -> Any:
            if not callable(target) or not hasattr(target, "__name__"):
                raise TypeError(f"only a function or a class can be decorated, not {target!r}")
            is_class = isinstance(target, type)
            own_name = _snake_case(target.__name__) if is_class else target.__name__
            declarations.append(Declaration(self._kind, name or own_name, target, place))
            if is_class and self._kind is Process:
                equip(target)
            return target

        return declare if target is None else declare(target)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def functions(declared: list[Declaration]) -> dict[str, Function]:
    """Checks the declarations. That waits until all is imported, so that a hint may name a later class."""
    if not declared:
        raise DeclarationError("the project declares no function", "decorate one, as with `@weir.map`")
    checked: dict[str, Function] = {}
    for kind, name, target, place in declared:
        try:
            if name in checked:
                raise DeclarationError("another function has that name", 'rename it, as with `@weir.map(name="other")`')
            checked[name] = kind(name, target)
        except DeclarationError as error:
            error.function, error.place = name, place
            raise
    return checked

"""Writes the code that turns a user's objects into frozen values and back. It is compiled when the module is built."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from weir._errors import GENERATED
from weir._values.columns import complaint
from weir._values.types import Type
from weir._wire import Kind


class Misfit(ValueError):
    """A value that does not fit its declared type."""


def _reject(declared: Type, path: str, value: Any) -> NoReturn:
    raise Misfit(complaint(declared, value, path))


class Code:
    """Python expressions, and the names that they use."""

    def __init__(self) -> None:
        self._names: dict[str, Any] = {}

    def name(self, value: Any = None) -> str:
        name = f"_{len(self._names)}"
        self._names[name] = value
        return name

    def define(self, name: str, source: str) -> Any:
        exec(compile(source, GENERATED, "exec"), self._names)  # noqa: S102
        return self._names[name]

    def thaw(self, declared: Type, value: str) -> str:
        """New objects for a frozen value."""
        if not declared.parts:
            return value
        if declared.kind is Kind.LIST:
            item = self.name()
            made = f"[{self.thaw(declared.item, item)} for {item} in {value}]"
        else:
            fields = [self.thaw(part.type, f"{value}[{at}]") for at, part in enumerate(declared.parts)]
            if declared.cls is tuple:
                made = f"({', '.join(fields)},)"
            else:
                if not takes_fields_in_order(declared):
                    fields = [f"{part.attribute}={it}" for part, it in zip(declared.parts, fields, strict=True)]
                made = f"{self.name(declared.cls)}({', '.join(fields)})"
        return f"(None if {value} is None else {made})" if declared.optional else made

    def freeze(self, declared: Type, value: str, path: str) -> str:
        """The frozen value of objects. This checks records and lists; scalars are checked when they are encoded."""
        if not declared.parts:
            return value
        if declared.kind is Kind.LIST:
            item = self.name()
            frozen = self.freeze(declared.item, item, declared.below(path, declared.parts[0]))
            made = f"[*{value}]" if frozen == item else f"[{frozen} for {item} in {value}]"
            fits = f"isinstance({value}, {self.name((list, tuple))})"
        else:
            fields = []
            for at, part in enumerate(declared.parts):
                field = f"{value}.{part.attribute}" if part.attribute else f"{value}[{at}]"
                fields.append(self.freeze(part.type, field, declared.below(path, part)))
            made = f"({', '.join(fields)},)"
            fits = f"isinstance({value}, {self.name(declared.cls)})"
            if declared.cls is tuple:
                fits += f" and len({value}) == {len(fields)}"
        otherwise = f"{self.name(partial(_reject, declared, path))}({value})"
        if declared.optional:
            otherwise = f"None if {value} is None else {otherwise}"
        return f"({made} if {fits} else {otherwise})"


def takes_fields_in_order(declared: Type) -> bool:
    parameters = inspect.signature(declared.cls).parameters.values()
    return [it.name for it in parameters if it.kind is it.POSITIONAL_OR_KEYWORD] == [
        part.attribute for part in declared.parts
    ]


def thawer(declared: Type) -> Callable[[Any], Any]:
    code = Code()
    thaw: Callable[[Any], Any] = code.define("thaw", f"def thaw(value): return {code.thaw(declared, 'value')}")
    return thaw


def freezer(declared: Type, path: str) -> Callable[[Any], Any]:
    code = Code()
    source = f"def freeze(value): return {code.freeze(declared, 'value', path)}"
    freeze: Callable[[Any], Any] = code.define("freeze", source)
    return freeze

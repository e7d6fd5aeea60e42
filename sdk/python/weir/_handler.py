"""One function or method of the user's: its hints, and the step that calls it with frozen values."""

import inspect
import typing
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from types import NoneType
from typing import Any

from weir._errors import DeclarationError
from weir._unboxing import unbox
from weir._values.objects import Code
from weir._values.types import Type, hints_of, type_of

Step = Callable[..., Any]


class Handler:
    """`usage` is how it should be declared, and `count` how many parameters that has beside `self` and `config`."""

    def __init__(self, function: Any, method: str | None, usage: str, count: int) -> None:
        self.function, self.method = function, method
        self._remedy = f"declare it as `def {method or function.__name__}({'self, ' if method else ''}{usage}`"
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise self.mistake("it is `async`, but functions block (a step's `concurrency` overlaps their calls)")
        parameters = list(inspect.signature(function).parameters.values())[bool(method) :]
        hints = hints_of(function)
        for parameter in parameters:
            if parameter.name not in hints:
                raise self.mistake(f"the parameter `{parameter.name}` has no type hint")
        self.config = hints.get("config")
        if self.config is not None and (method or parameters.pop().name != "config"):
            raise self.mistake("`config` must be the last parameter of a function, or be one of a class's `open`")
        if len(parameters) != count or any(it.kind > it.POSITIONAL_OR_KEYWORD for it in parameters):
            raise self.mistake(f"it must take {count} positional parameter{'s' * (count != 1)}")
        self.takes: list[Any] = [hints[parameter.name] for parameter in parameters]
        self._returns = hints.get("return")

    def mistake(self, message: str) -> DeclarationError:
        return DeclarationError(message, self._remedy)

    def result(self) -> Any:
        """The hint of the one value that it gives."""
        if inspect.isgeneratorfunction(self.function):
            raise self.mistake("it must not `yield`")
        if self._returns is None:
            raise self.mistake("its result has no type hint")
        return self._returns

    def yielded(self) -> Type | None:
        """The type of the many values that it gives, or nothing if it is declared to give none."""
        if self._returns is NoneType and not inspect.isgeneratorfunction(self.function):
            return None
        arguments = typing.get_args(self._returns)
        if typing.get_origin(self._returns) not in (Iterator, Iterable, Generator, Sequence, list) or not arguments:
            raise self.mistake("the hint of its result must say what it yields")
        return type_of(arguments[0])

    def argument_of(self, at: int, generic: type) -> Type | None:
        """The `T` of a parameter's `generic[T]`, unless it is left out or `None`."""
        hint = self.takes[at]
        if (typing.get_origin(hint) or hint) is not generic:
            raise self.mistake(f"its parameter {at + 1} must be a `{generic.__name__}`")
        arguments = typing.get_args(hint)
        return type_of(arguments[0]) if arguments and arguments[0] is not NoneType else None

    def prepare(self, takes: Sequence[Type | None], gives: Type | None, *, gives_many: bool = False) -> None:
        """Writes its step, which takes and gives frozen values. What has `None` for a type passes as it is."""
        gives_nothing = gives_many and gives is None
        self._target, takes, gives, self.unread = unbox(self.function, takes, gives, gives_many)
        code, names = Code(), [f"argument{at}" for at in range(len(takes))]
        arguments = [code.thaw(it, name) if it else name for it, name in zip(takes, names, strict=True)]
        arguments += ["config=config"] * (self.config is not None)
        call = f"function({', '.join(arguments)})"
        if gives_many and gives and not inspect.isgeneratorfunction(self.function):
            call = f"many({call})"
        frozen = code.freeze(gives, "result", gives.root) if gives else "result"
        if gives_nothing:
            body = f"{call}; return ()"
        elif frozen == "result":
            body = f"return {call}"
        elif gives_many:
            body = f"return [{frozen} for result in {call}]"
        else:
            body = f"result = {call}; return {frozen}"
        is_needless = body == f"return function({', '.join(names)})"
        step = "step = function" if is_needless else f"def step({', '.join(names)}): {body}"
        self._bind = code.define("bind", f"def bind(function, config, many):\n {step}\n return step")

    def step(self, instance: Any, config: Any) -> Step:
        step: Step = self._bind(getattr(instance, self.method) if self.method else self._target, config, _many)
        return step


def _many(results: object) -> object:
    if isinstance(results, str | bytes):
        raise TypeError(f"the result must be a list, and not a `{type(results).__name__}`")
    return results

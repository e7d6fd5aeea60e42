"""What every kind has: a name, a config, and `open` and `close`."""

import inspect
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, ClassVar

from weir._context import Subtask
from weir._errors import DeclarationError, explain
from weir._handler import Handler, Step
from weir._values.columns import decode
from weir._values.objects import thawer
from weir._values.types import Type, hints_of, shape, type_of
from weir._wire import Batch, Refusal


class Config:
    """A config's class. The job may leave out a field that has a default."""

    def __init__(self, hint: Any) -> None:
        declared = type_of(hint)
        if not declared.is_record or declared.cls is tuple:
            raise DeclarationError("its `config` must be a dataclass")
        parameters = inspect.signature(declared.cls).parameters.values()
        self._defaulted = {it.name for it in parameters if it.default is not it.empty}
        parts = [
            part._replace(type=replace(part.type, optional=True)) if part.attribute in self._defaulted else part
            for part in declared.parts
        ]
        self.type = replace(declared, parts=tuple(parts))
        self._thaw = thawer(replace(self.type, cls=tuple))

    def read(self, batch: Batch) -> Any:
        values = zip(self.type.parts, self._thaw(decode(self.type, batch)[0]), strict=True)
        given = {part.attribute: it for part, it in values if it is not None or part.attribute not in self._defaulted}
        return self.type.cls(**given)


class Function:
    """A decorated function, or a class whose `__call__` is one."""

    # The interface of the contract that describes it.
    interface: ClassVar[str] = "module"
    # Its parameters and result as a message shows them, and the number of those parameters.
    usage: ClassVar[tuple[str, int]]

    step: Step

    def __init__(self, name: str, target: Any) -> None:
        self.name, self.target = name, target
        self.instance: Any = None
        self._opens_with: list[str] = []
        if isinstance(target, type):
            config = self._check_class()
            main = self.method("__call__", *self.usage)
            if main is None:
                raise DeclarationError("the class has no `__call__`", f"add `def __call__(self, {self.usage[0]}`")
        else:
            main = Handler(target, None, *self.usage)
            config = main.config
        self.main: Handler = main
        self.config = Config(config) if config is not None else None
        self.declare()

    def _check_class(self) -> Any:
        """Gives the hint of its config, if it has one."""
        remedy = (
            "take them in `def open(self, config: Settings, subtask: weir.Subtask) -> None`; either may be left out"
        )
        try:
            inspect.signature(self.target).bind()
        except TypeError:
            raise DeclarationError("its `__init__` must need no arguments", remedy) from None
        if not hasattr(self.target, "open"):
            return None
        self._opens_with = list(inspect.signature(self.target.open).parameters)[1:]
        if unknown := [name for name in self._opens_with if name not in ("config", "subtask")]:
            raise DeclarationError(
                f"its `open` takes `{unknown[0]}`, but only `config` and `subtask` are given", remedy
            )
        hints = hints_of(self.target.open)
        if "config" in self._opens_with and "config" not in hints:
            raise DeclarationError("the parameter `config` has no type hint")
        return hints.get("config")

    def method(self, name: str, usage: str, count: int) -> Handler | None:
        if not isinstance(self.target, type) or not any(name in vars(it) for it in self.target.__mro__):
            return None
        return Handler(getattr(self.target, name), name, usage, count)

    def declare(self) -> None:
        """Takes its types from the hints, and prepares its handlers."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """Its signature, other than the name and the config."""
        raise NotImplementedError

    def signature(self) -> SimpleNamespace:
        return SimpleNamespace(
            name=self.name, config=shape(self.config.type if self.config else None), **self.describe()
        )

    def open(self, config: Batch, subtask: Subtask) -> None:
        try:
            given = {"config": self.config.read(config) if self.config else None, "subtask": subtask}
            if isinstance(self.target, type):
                self.instance = self.target()
        except BaseException as error:
            raise Refusal(explain(error)) from None
        self.hook("open", **{name: given[name] for name in self._opens_with})
        self.step = self.main.step(self.instance, given["config"])

    def close(self) -> None:
        self.hook("close")

    def hook(self, name: str, **arguments: Any) -> None:
        """Calls a method that a class may have."""
        try:
            if hasattr(self.instance, name):
                getattr(self.instance, name)(**arguments)
        except BaseException as error:
            raise Refusal(explain(error)) from None


def required(handler: Handler, output: Type | None) -> Type:
    if output is None:
        raise handler.mistake("it yields nothing")
    return output

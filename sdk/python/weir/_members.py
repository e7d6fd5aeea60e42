"""The states and side outputs that a process function's class declares as attributes."""

import functools
import typing
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from weir._errors import DeclarationError
from weir._kinds.output import Output
from weir._state import BroadcastState, ListState, MapState, Scope, State, ValueState
from weir._values.objects import freezer, thawer
from weir._values.stored import Codec
from weir._values.types import Type, hints_of, type_of

T = TypeVar("T")


class Side(NamedTuple):
    type: Type
    freeze: Callable[[Any], Any]


class SideOutput(Generic[T]):
    """A further output, which a step reads as `ID.ATTRIBUTE`."""

    def __init__(self, scope: Scope, side: Side) -> None:
        self._scope, self._side = scope, side
        self._start()

    def _start(self) -> tuple[Output, list[int]]:
        self._output = Output(self._side.type)
        self._parents: list[int] = []
        return self._output, self._parents

    def emit(self, record: T) -> None:
        self._output.add(self._side.freeze(record))
        self._parents.append(self._scope.event)

    @property
    def emitted(self) -> list[T]:
        """What has been emitted, for a test to look at."""
        return list(map(thawer(self._side.type), self._output.values()))


_MEMBERS: tuple[Any, ...] = (ValueState, ListState, MapState, BroadcastState, SideOutput)


class Members(NamedTuple):
    states: dict[str, tuple[type[State], list[Codec]]]
    sides: dict[str, Side]


@functools.cache
def members_of(cls: type) -> Members:
    members = Members({}, {})
    generic: Any
    for name, value in vars(cls).items():
        if (generic := typing.get_origin(value)) in _MEMBERS:
            raise DeclarationError(
                f"`{name}` is assigned a type", f"write it as a hint: `{name}: weir.{generic.__name__}[...]`"
            )
    for name, hint in hints_of(cls).items():
        generic = typing.get_origin(hint) or hint
        if generic not in _MEMBERS:
            continue
        try:
            types = [type_of(argument) for argument in typing.get_args(hint)]
            if not types:
                raise DeclarationError(f"`{generic.__name__}` lacks the types of what it holds, in square brackets")
        except DeclarationError as error:
            error.field = error.field or f"{cls.__name__}.{name}"
            raise
        if generic is SideOutput:
            members.sides[name] = Side(types[0], freezer(types[0], types[0].root))
        else:
            members.states[name] = generic, [Codec(it, name) for it in types]
    return members


def equip(cls: Any) -> None:
    """Makes each new instance of a class start with empty states and side outputs."""
    initialise = cls.__init__

    @functools.wraps(initialise, assigned=())
    def equipped(self: Any, *arguments: Any, **keywords: Any) -> None:
        scope = self._weir_scope = Scope()
        states, sides = members_of(self.__class__)
        for index, (name, (state, codecs)) in enumerate(states.items()):
            setattr(self, name, state(scope, index, codecs))
        for name, side in sides.items():
            setattr(self, name, SideOutput(scope, side))
        initialise(self, *arguments, **keywords)

    cls.__init__ = equipped

"""From type hints to the types of the contract."""

import dataclasses
import inspect
import typing
from dataclasses import dataclass, replace
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, TypeAlias

from weir._errors import DeclarationError
from weir._wire import Field, Kind, Shape

Int32: TypeAlias = Annotated[int, Kind.INT32]
Timestamp: TypeAlias = Annotated[int, Kind.TIMESTAMP]
Json: TypeAlias = Annotated[str, Kind.JSON]

MAX_NESTING = 32
SCALARS = {bool: Kind.BOOL, int: Kind.INT64, float: Kind.FLOAT64, str: Kind.STRING, bytes: Kind.BYTES}
KNOWN = (
    "use bool, int, float, str, bytes, weir.Int32, weir.Timestamp, weir.Json, list[T], tuple[A, B], T | None, "
    "a dataclass or a NamedTuple"
)


@dataclass(frozen=True)
class Name:
    """A field's name in the job, where that is not its attribute's: `id: Annotated[int, weir.Name("Order ID")]`."""

    name: str


class Part(NamedTuple):
    """A record's field, or a list's item."""

    name: str
    attribute: str
    type: "Type"


@dataclass(frozen=True)
class Type:
    kind: Kind
    optional: bool = False
    parts: tuple[Part, ...] = ()
    # A struct's class.
    cls: Any = None

    @property
    def item(self) -> "Type":
        return self.parts[0].type

    @property
    def is_record(self) -> bool:
        """Whether its fields are a stream's own. Anything else is a bare value."""
        return self.kind is Kind.STRUCT and not self.optional

    @property
    def root(self) -> str:
        """Its path in a message, when it is all that a function gives."""
        return "" if self.is_record else "value"

    def below(self, path: str, part: Part) -> str:
        return f"{path}[]" if self.kind is Kind.LIST else f"{path}.{part.name}" if path else part.name

    def fields(self, name: str = "value") -> list[Field]:
        below = [field for part in self.parts for field in part.type.fields(part.name)]
        return [Field(name, self.kind, self.optional, len(self.parts)), *below]


def shape(declared: Type | None) -> Shape:
    if declared is None:
        return Shape(False, [])
    return Shape(not declared.is_record, declared.fields()[declared.is_record :])


def list_of(item: Type) -> Type:
    return Type(Kind.LIST, parts=(Part("item", "", item),))


def tuple_of(*types: Type) -> Type:
    return Type(Kind.STRUCT, parts=tuple(Part(f"f{at}", "", it) for at, it in enumerate(types)), cls=tuple)


def hints_of(target: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(target, include_extras=True)
    except (NameError, TypeError) as error:
        raise DeclarationError(f"the type hints of `{target.__name__}` cannot be read: {error}") from None


def alternatives(hint: Any) -> tuple[Any, ...]:
    return typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, UnionType) else (hint,)


def type_of(hint: Any, depth: int = 0) -> Type:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    others = [it for it in alternatives(hint) if it is not NoneType]
    if depth > MAX_NESTING:
        raise DeclarationError(f"types nest more than {MAX_NESTING} deep", "a record cannot hold its own type")
    if origin is Annotated:
        inner = type_of(arguments[0], depth)
        return replace(inner, kind=next((it for it in arguments[1:] if isinstance(it, Kind)), inner.kind))
    if len(others) == 1 and others[0] is not hint:
        return replace(type_of(others[0], depth), optional=True)
    if isinstance(hint, typing.NewType):
        return type_of(hint.__supertype__, depth)
    if type(hint).__name__ == "TypeAliasType":
        return type_of(hint.__value__, depth + 1)
    if origin is list and arguments:
        return list_of(type_of(arguments[0], depth + 1))
    if origin is tuple and arguments and ... not in arguments:
        return tuple_of(*(type_of(it, depth + 1) for it in arguments))
    if isinstance(hint, type) and hint in SCALARS:
        return Type(SCALARS[hint])
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return _record(hint, [field.name for field in dataclasses.fields(hint)], depth)
    if isinstance(hint, type) and issubclass(hint, tuple) and hasattr(hint, "_fields"):
        return _record(hint, list(hint._fields), depth)
    raise DeclarationError(f"`{inspect.formatannotation(hint)}` is not a type that Weir knows", KNOWN)


def _record(cls: type, attributes: list[str], depth: int) -> Type:
    hints, title = hints_of(cls), cls.__name__
    parts: dict[str, Part] = {}
    for attribute in attributes:
        hint = hints.get(attribute, Any)
        notes = [note for it in alternatives(hint) for note in getattr(it, "__metadata__", ())]
        name = next((note.name for note in notes if isinstance(note, Name)), attribute)
        if name in parts:
            raise DeclarationError(f"`{title}` has more than one field `{name}`")
        try:
            parts[name] = Part(name, attribute, type_of(hint, depth + 1))
        except DeclarationError as error:
            error.field = error.field or f"{title}.{attribute}"
            raise
    if not parts:
        raise DeclarationError(f"`{title}` has no fields", "give each field a type hint")
    try:
        inspect.signature(cls).bind(**dict.fromkeys(attributes))
    except TypeError as error:
        remedy = "do without `init=False` and `InitVar`"
        raise DeclarationError(f"`{title}` cannot be made from its fields: {error}", remedy) from None
    return Type(Kind.STRUCT, parts=tuple(parts.values()), cls=cls)

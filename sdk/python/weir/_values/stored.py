"""Values as the bytes of state, which the `state` interface of the contract lays out."""

import struct
from collections.abc import Callable, Iterator
from typing import Any

from weir._values.columns import fault
from weir._values.objects import Misfit, freezer, thawer
from weir._values.scalars import SCALARS
from weir._values.types import Type
from weir._wire import Kind

Writer = Callable[[Any], bytes]
# Gives the frozen value that starts at a place, and the place after it.
Reader = Callable[[bytes, int], tuple[Any, int]]

# Each starts with the byte that says that the value is not null.
_COUNT = struct.Struct("<BI")
_INTEGER = struct.Struct("<Bq")
_FIXED = {
    Kind.BOOL: struct.Struct("<B?"),
    Kind.INT32: _INTEGER,
    Kind.INT64: _INTEGER,
    Kind.TIMESTAMP: _INTEGER,
    Kind.FLOAT64: struct.Struct("<Bd"),
}


class Codec:
    """The conversions of one type. `path` names its values in a message."""

    def __init__(self, declared: Type, path: str) -> None:
        self.type = declared
        self.freeze, self.thaw, self.read = freezer(declared, path), thawer(declared), _reader(declared)
        self._path, self._write = path, _writer(declared)

    def write(self, frozen: Any) -> bytes:
        try:
            return self._write(frozen)
        except Exception:
            raise Misfit(fault(self.type, frozen, self._path)) from None

    def to_bytes(self, value: Any) -> bytes:
        return self.write(self.freeze(value))

    def from_bytes(self, data: bytes) -> Any:
        return self.thaw(self.read(data, 0)[0])

    def read_all(self, data: bytes) -> Iterator[Any]:
        at = 0
        while at < len(data):
            frozen, at = self.read(data, at)
            yield frozen


def _writer(declared: Type) -> Writer:
    present = _present_writer(declared)
    return (lambda value: b"\0" if value is None else present(value)) if declared.optional else present


def _present_writer(declared: Type) -> Writer:
    kind, parts = declared.kind, [_writer(part.type) for part in declared.parts]
    if kind is Kind.STRUCT:
        return lambda value: b"\1" + b"".join([write(it) for write, it in zip(parts, value, strict=True)])
    if kind is Kind.LIST:
        return lambda value: _COUNT.pack(1, len(value)) + b"".join(map(parts[0], value))
    if kind in (Kind.INT64, Kind.TIMESTAMP):
        return lambda value: _INTEGER.pack(1, value)
    if kind is Kind.STRING:
        return lambda value: _sized(str.encode(value))
    encode, layout = SCALARS[kind].encode, _FIXED.get(kind)

    def checked_as_a_column(value: Any) -> bytes:
        _, data = encode((value,))
        return layout.pack(1, value) if layout else _sized(data)

    return checked_as_a_column


def _sized(data: bytes) -> bytes:
    return _COUNT.pack(1, len(data)) + data


def _reader(declared: Type) -> Reader:
    present = _present_reader(declared)

    def read(data: bytes, at: int) -> tuple[Any, int]:
        if data[at]:
            return present(data, at)
        if declared.optional:
            return None, at + 1
        raise Misfit("the state or the key has a null where its type allows none")

    return read


def _present_reader(declared: Type) -> Reader:
    kind, parts = declared.kind, [_reader(part.type) for part in declared.parts]
    if layout := _FIXED.get(kind):
        unpack, size = layout.unpack_from, layout.size
        return lambda data, at: (unpack(data, at)[1], at + size)

    def record(data: bytes, at: int) -> tuple[Any, int]:
        fields, at = _each(parts, data, at + 1)
        return tuple(fields), at

    def items(data: bytes, at: int) -> tuple[Any, int]:
        return _each(parts * _COUNT.unpack_from(data, at)[1], data, at + _COUNT.size)

    def sized(data: bytes, at: int) -> tuple[Any, int]:
        start = at + _COUNT.size
        end = start + _COUNT.unpack_from(data, at)[1]
        return data[start:end] if kind is Kind.BYTES else data[start:end].decode(), end

    return record if kind is Kind.STRUCT else items if kind is Kind.LIST else sized


def _each(readers: list[Reader], data: bytes, at: int) -> tuple[list[Any], int]:
    values = []
    for read in readers:
        value, at = read(data, at)
        values.append(value)
    return values, at

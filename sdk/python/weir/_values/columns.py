"""Frozen values to a batch of columns and back, and which of them do not fit."""

import reprlib
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

from weir._values.scalars import SCALARS, cut, from_bitmap, indices, offsets_of, to_bitmap
from weir._values.types import Type
from weir._wire import Batch, Column, Error, Kind

_TEXT = Type(Kind.STRING)


def decode(declared: Type, batch: Batch) -> list[Any]:
    return list(rows_of(declared, batch))


def rows_of(declared: Type, batch: Batch) -> Iterator[Any]:
    columns = iter(batch.columns)
    return _fields(declared, columns, batch.rows) if declared.is_record else iter(_read(declared, columns, batch.rows))


def _fields(declared: Type, columns: Iterator[Column], rows: int) -> Iterator[Any]:
    return zip(*[_read(part.type, columns, rows) for part in declared.parts], strict=False)


class PartialRows:
    """Rows of scalars that lack the text of some fields, since decoding text that nothing reads is costly."""

    def __init__(self, declared: Type, batch: Batch, unread: Collection[int]) -> None:
        self._declared, self._batch = declared, batch
        self._left_out = {
            at: (memoryview(batch.columns[at].offsets).cast("I"), batch.columns[at].values)
            for at in unread
            if declared.parts[at].type == _TEXT
        }

    def __iter__(self) -> Iterator[Any]:
        if not self._left_out:
            return rows_of(self._declared, self._batch)
        rows, columns = self._batch.rows, self._batch.columns
        fields = [
            repeat(None, rows) if at in self._left_out else _read(part.type, iter([columns[at]]), rows)
            for at, part in enumerate(self._declared.parts)
        ]
        return zip(*fields, strict=False)

    def complete(self, record: Any, row: int) -> Any:
        for at, (offsets, text) in self._left_out.items():
            record = (*record[:at], text[offsets[row] : offsets[row + 1]].decode(), *record[at + 1 :])
        return record


def _read(declared: Type, columns: Iterator[Column], rows: int) -> list[Any]:
    column = next(columns)
    if declared.kind is Kind.STRUCT:
        values = list(_fields(declared, columns, rows))
    elif declared.kind is Kind.LIST:
        values = cut(_read(declared.item, columns, indices(column.offsets[-4:])[0]), column.offsets)
    else:
        values = SCALARS[declared.kind].decode(column, rows)
    if declared.optional and column.validity:
        present = from_bitmap(column.validity, rows)
        return [value if is_present else None for value, is_present in zip(values, present, strict=True)]
    return values


def encode(declared: Type, values: Sequence[Any]) -> Batch | None:
    """The batch, or nothing if a value does not fit."""
    try:
        return Batch(len(values), list(_write(declared, values))[declared.is_record :])
    except Exception:
        return None


def encode_fields(declared: Type, fields: list[list[Any]]) -> Batch | None:
    """The same from a list for each field of a record, or from the one list of a bare value."""
    types = [part.type for part in declared.parts] if declared.is_record else [declared]
    try:
        return Batch(len(fields[0]), [it for pair in zip(types, fields, strict=True) for it in _write(*pair)])
    except Exception:
        return None


def _write(declared: Type, values: Sequence[Any]) -> Iterator[Column]:
    validity = b""
    if declared.optional and not all(present := [value is not None for value in values]):
        validity, blank = to_bitmap(present), _blank(declared)
        values = [blank if value is None else value for value in values]
    if declared.kind is Kind.STRUCT:
        yield Column(validity, b"", b"")
        for at, part in enumerate(declared.parts):
            yield from _write(part.type, [value[at] for value in values])
    elif declared.kind is Kind.LIST:
        items = list(chain.from_iterable(values))
        yield Column(validity, offsets_of(values, len(items)), b"")
        yield from _write(declared.item, items)
    else:
        yield Column(validity, *SCALARS[declared.kind].encode(values))


def _blank(declared: Type) -> Any:
    if declared.kind is Kind.STRUCT:
        return tuple(_blank(part.type) for part in declared.parts)
    return [] if declared.kind is Kind.LIST else SCALARS[declared.kind].blank


def misfits(declared: Type, values: Sequence[Any], first: int = 0) -> Iterator[tuple[int, Error]]:
    """The place and the fault of each value that does not fit, in order. Halving finds a rare one quickly."""
    if encode(declared, values) is not None:
        return
    if len(values) == 1:
        yield first, Error(fault(declared, values[0], declared.root), False)
    else:
        half = len(values) // 2
        yield from misfits(declared, values[:half], first)
        yield from misfits(declared, values[half:], first + half)


def fault(declared: Type, value: Any, path: str) -> str:
    """What is wrong with a frozen value that does not fit."""
    if declared.parts and value is not None:
        parts = declared.parts * len(value) if declared.kind is Kind.LIST else declared.parts
        for part, inner in zip(parts, value, strict=True):
            if encode(part.type, [inner]) is None:
                return fault(part.type, inner, declared.below(path, part))
    return complaint(declared, value, path)


def complaint(declared: Type, value: Any, path: str) -> str:
    if declared.cls is tuple:
        wanted = f"a tuple of {len(declared.parts)}"
    elif declared.parts:
        wanted = f"a `{declared.cls.__name__}`" if declared.cls else "a list"
    else:
        wanted = SCALARS[declared.kind].wanted
    try:
        shown = reprlib.repr(value).encode(errors="backslashreplace").decode()
    except Exception:
        shown = f"this {type(value).__name__}"
    return f"{f'the field `{path}`' if path else 'the record'} must be {wanted}, not {shown}"

"""A call's output: when it is large enough to stop, and how it becomes an outcome."""

import functools
import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from weir._values.columns import encode, encode_fields, misfits
from weir._values.objects import Code
from weir._values.scalars import indices, pack
from weir._values.types import Type
from weir._wire import Batch, Error, Failure, Outcome

T = TypeVar("T")

# A call ends early once it has about this much output. As objects, that takes several times the memory.
OUTPUT_BYTES = 1 << 20
OUTPUT_ROWS = 32 << 10

# The output is weighed at least once for so many rows of input.
_LONGEST_STRIDE = 256

parent = struct.Struct("<I").pack


class Output:
    """Frozen values, as a list for each field.

    So a record's tuple is short-lived, and the interpreter reuses it. Allocating one is slow in WebAssembly.
    """

    add: Callable[[Any], None]
    add_all: Callable[[Iterable[Any]], None]

    def __init__(self, declared: Type) -> None:
        self.type, self._weighed = declared, 0
        self.fields: list[list[Any]] = [[] for _ in declared.parts] if declared.is_record else [[]]
        # It has an item for each value.
        self.first = self.fields[0]
        if declared.is_record:
            self.add, self.add_all = specialised(_ADDERS, width_of(declared))(*self.fields)
        else:
            self.add, self.add_all = self.first.append, self.first.extend

    def __len__(self) -> int:
        return len(self.first)

    def truncate(self, length: int) -> None:
        for field in self.fields:
            del field[length:]

    def growth(self) -> int:
        """About how many bytes have been added since this was last asked, going by the last value."""
        added, self._weighed = len(self.first) - self._weighed, len(self.first)
        return added and added * sum([_weight(field[-1]) for field in self.fields])

    def batch(self) -> Batch | None:
        """Nothing, if a value does not fit."""
        return encode_fields(self.type, self.fields)

    def values(self) -> list[Any]:
        return list(zip(*self.fields, strict=True)) if self.type.is_record else self.first

    def first_misfit(self) -> tuple[int, Error]:
        return next(misfits(self.type, self.values()))


_ADDERS = """
def made({fields}):
    def add(record):
        {values} = record; {appends}
    def add_all(records):
        for {values} in records: {appends}
    return add, add_all
"""


@functools.cache
def specialised(template: str, width: int | None) -> Any:
    """The function `made` of a template, written out for records of so many fields, or for bare values."""
    places = range(width or 1)
    fields = "".join(f"field{at}, " for at in places)
    values = "".join(f"value{at}, " for at in places) if width else "value0"
    appends = "; ".join(f"field{at}.append(value{at})" for at in places)
    return Code().define("made", template.format(fields=fields, values=values, appends=appends))


def width_of(declared: Type) -> int | None:
    return len(declared.parts) if declared.is_record else None


def _weight(frozen: Any) -> int:
    if type(frozen) is tuple:
        return sum(map(_weight, frozen))
    if type(frozen) is list:
        return 4 + len(frozen) * _weight(frozen[-1]) if frozen else 4
    return 4 + len(frozen) if type(frozen) in (str, bytes) else 8


def paced(rows: Iterable[T], count: int, *outputs: Output) -> Iterator[T]:
    """Gives `count` rows in strides, or fewer once the outputs have grown large."""

    def strides(rest: Iterator[T], left: int) -> Iterator[Iterator[T]]:
        size, stride = 0, 1
        while left > 0 and size < OUTPUT_BYTES:
            yield islice(rest, stride)
            growth = sum(map(Output.growth, outputs))
            size, left = size + growth, left - stride
            stride = min(4 * stride, stride * (OUTPUT_BYTES - size) // (growth + 1) + 1, _LONGEST_STRIDE)

    return chain.from_iterable(strides(iter(rows), count))


def in_order(failures: dict[int, Error]) -> list[Failure]:
    return [Failure(row, failures[row]) for row in sorted(failures)]


def passed(consumed: int, failures: dict[int, Error]) -> list[int]:
    return [row for row in range(consumed) if row not in failures]


def outcome(output: Output, consumed: int, parents: bytes, failures: dict[int, Error]) -> Outcome:
    """A row fails, and loses all its values, if one of them does not fit."""
    records = output.batch()
    if records is None:
        rows, values = indices(parents) or range(consumed), output.values()
        for at, error in misfits(output.type, values):
            failures.setdefault(rows[at], error)
        parents = pack("I", [row for row in rows if row not in failures])
        records = fitting(output.type, [it for it, row in zip(values, rows, strict=True) if row not in failures])
    return Outcome(consumed, records, parents, in_order(failures))


def parents_of_one_each(consumed: int, failures: dict[int, Error]) -> bytes:
    return pack("I", passed(consumed, failures)) if failures else b""


def fitting(declared: Type, values: list[Any]) -> Batch:
    """The batch of values that are known to fit."""
    records = encode(declared, values)
    assert records is not None
    return records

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
OUTPUT_BYTES = 512 << 10
OUTPUT_ROWS = 32 << 10

# A stride ends after so many rows of input, or about so many of output.
_STRIDE_ROWS, _STRIDE_VALUES = 256, 512

parent = struct.Struct("<I").pack


class Output:
    """Frozen values. A loop appends to `pending`, which is taken apart into a list for each field after every stride.

    So a record's tuple is short-lived, and the interpreter reuses it. Allocating one is slow in WebAssembly.
    """

    def __init__(self, declared: Type) -> None:
        self.type = declared
        self.pending: list[Any] = []
        self._fields: list[list[Any]] = [[] for _ in declared.parts] if declared.is_record else [[]]
        self._spread = _spreader(len(declared.parts)) if declared.is_record else lambda values, to: to.extend(values)

    def __len__(self) -> int:
        return len(self._fields[0]) + len(self.pending)

    def drain(self) -> int:
        """Gives about how many bytes were pending, going by the last value."""
        if not self.pending:
            return 0
        size = len(self.pending) * _weight(self.pending[-1])
        self._spread(self.pending, *self._fields)
        self.pending.clear()
        return size

    def batch(self) -> Batch | None:
        """Nothing, if a value does not fit."""
        self.drain()
        return encode_fields(self.type, self._fields)

    def values(self) -> list[Any]:
        self.drain()
        return list(zip(*self._fields, strict=True)) if self.type.is_record else self._fields[0]

    def first_misfit(self) -> tuple[int, Error]:
        return next(misfits(self.type, self.values()))


@functools.cache
def _spreader(width: int) -> Callable[..., None]:
    fields, values = ("".join(f"{name}{at}, " for at in range(width)) for name in ("field", "value"))
    appends = "; ".join(f"field{at}.append(value{at})" for at in range(width))
    spread: Callable[..., None] = Code().define("f", f"def f(records, {fields}):\n for {values} in records: {appends}")
    return spread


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
            left -= stride
            values, grown = len(outputs[0].pending), sum(map(Output.drain, outputs))
            size += grown
            room = min(stride * _STRIDE_VALUES // (values + 1), stride * OUTPUT_BYTES // (grown + 1))
            stride = max(1, min(4 * stride, room, _STRIDE_ROWS))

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

"""A call's output: when it is large enough to stop, and how it becomes an outcome."""

import struct
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from weir._values.columns import encode, misfits
from weir._values.scalars import indices, pack
from weir._values.types import Type
from weir._wire import Batch, Error, Failure, Outcome

T = TypeVar("T")

# A call ends early once it has about this much output. As objects, that takes several times the memory.
OUTPUT_BYTES = 256 << 10
OUTPUT_ROWS = 16 << 10
_LONGEST_STRIDE = 128

parent = struct.Struct("<I").pack


def paced(rows: Iterable[T], count: int, *outputs: list[Any]) -> Iterator[T]:
    """Gives rows until the outputs have grown large. That is estimated from samples, so a row costs nothing."""

    def strides(rest: Iterator[T], left: int) -> Iterator[Iterator[T]]:
        size, stride, seen = 0, 1, [0] * len(outputs)
        while left > 0 and size < OUTPUT_BYTES:
            yield islice(rest, stride)
            left, stride = left - stride, min(2 * stride, _LONGEST_STRIDE)
            for at, output in enumerate(outputs):
                if len(output) > seen[at]:
                    size += (len(output) - seen[at]) * _weight(output[-1])
                    seen[at] = len(output)

    return chain.from_iterable(strides(iter(rows), count))


def _weight(frozen: Any) -> int:
    if type(frozen) is tuple:
        return sum(map(_weight, frozen))
    if type(frozen) is list:
        return 4 + len(frozen) * _weight(frozen[-1]) if frozen else 4
    return 4 + len(frozen) if type(frozen) in (str, bytes) else 8


def in_order(failures: dict[int, Error]) -> list[Failure]:
    return [Failure(row, failures[row]) for row in sorted(failures)]


def outcome(declared: Type, consumed: int, values: list[Any], parents: bytes, failures: dict[int, Error]) -> Outcome:
    """A row fails, and loses all its values, if one of them does not fit."""
    records = encode(declared, values)
    if records is None:
        rows = indices(parents) or range(consumed)
        for at, error in misfits(declared, values):
            failures.setdefault(rows[at], error)
        parents = pack("I", [row for row in rows if row not in failures])
        records = fitting(declared, [it for it, row in zip(values, rows, strict=True) if row not in failures])
    return Outcome(consumed, records, parents, in_order(failures))


def one_for_each(declared: Type, values: list[Any], failures: dict[int, Error]) -> Outcome:
    consumed = len(values) + len(failures)
    parents = pack("I", passed(consumed, failures)) if failures else b""
    return outcome(declared, consumed, values, parents, failures)


def passed(consumed: int, failures: dict[int, Error]) -> list[int]:
    return [row for row in range(consumed) if row not in failures]


def fitting(declared: Type, values: list[Any]) -> Batch:
    """The batch of values that are known to fit."""
    records = encode(declared, values)
    assert records is not None
    return records

"""A recompiled function does what the original does, and one that might not is left alone."""

import functools
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import Any

import pytest
from driving import apply, declared

import weir


@dataclass(frozen=True, slots=True)
class Count:
    word: str
    n: int


@dataclass
class Shouted:
    word: str
    n: int

    def __post_init__(self) -> None:
        self.word = self.word.upper()


@dataclass
class Loose:
    word: str
    n: int = 7

    @property
    def double(self) -> int:
        return 2 * self.n


def builds(count: Count) -> Count:
    if count.n > 1:
        return Count(f"{count.word=}", n=sum(count.n for _ in range(3)))
    else:
        return count if count.n else Count(count.word[::-1], 0)


def reorders(count: Count) -> Count:
    numbers = iter(range(2))
    return Count(n=next(numbers), word=str(next(numbers)))


def escapes(count: Count) -> Count:
    return Count(repr(count), count.n)


def rebinds(count: Count) -> Count:
    count = Count("other", count.n)
    return Count(count.word, count.n)


def rebinds_by_pattern(count: Count) -> Count:
    match Count("other", 5):
        case count:
            return Count(count.word, count.n)
    raise AssertionError


def compares_by_pattern(count: Count) -> int:
    match 1:
        case count.n:
            return 1
    return 0


def shadows_the_class(count: Count) -> Count:
    Count = functools.partial(globals()["Count"], n=9)
    return Count(count.word, n=1)  # type: ignore[no-any-return]


def looks_at_locals(count: Count) -> Count:
    return Count(type(locals()["count"]).__name__, count.n)


def has_a_hook(count: Shouted) -> Shouted:
    return Shouted(count.word + "x", count.n)


def uses_a_property_and_a_default(count: Loose) -> Loose:
    return Loose(str(count.double))


class AtMostOne:
    def __set__(self, record: object, value: int) -> None:
        vars(record)["n"] = min(value, 1)


@dataclass
class Clamped:
    word: str
    n: int = AtMostOne()  # type: ignore[assignment]


def sets_through_a_descriptor(count: Count) -> Clamped:
    return Clamped(count.word, count.n)


def looks_up_by_pattern(count: Count) -> int:
    match {1: 5}:
        case {count.n: found}:
            return found
    return 0


def mutates(count: Loose) -> Loose:
    count.n += 1
    return Loose(count.word, count.n)


@pytest.mark.parametrize(
    ("function", "record", "is_recompiled"),
    [
        (builds, Count, True),
        (reorders, Count, False),
        (escapes, Count, True),
        (rebinds, Count, True),
        (rebinds_by_pattern, Count, True),
        (compares_by_pattern, Count, False),
        (shadows_the_class, Count, True),
        (looks_at_locals, Count, False),
        (has_a_hook, Shouted, False),
        (uses_a_property_and_a_default, Loose, False),
        (mutates, Loose, True),
        (sets_through_a_descriptor, Count, True),
        (looks_up_by_pattern, Count, False),
    ],
)
def test_results_are_those_of_a_plain_call(function: Any, record: type, is_recompiled: bool) -> None:
    rows = [("ab", 0), ("cd", 1), ("ef", 2)]
    plain = [function(record(*row)) for row in rows]
    expected = [it if isinstance(it, int) else astuple(it) for it in plain]
    assert apply(weir.map(function), rows) == (list(enumerate(expected)), {})
    assert (declared(function).main._target is not function) == is_recompiled


@weir.map
def falls_off(count: Count) -> Count:  # type: ignore[return]
    if count.n:
        return Count(count.word, 1)


def test_a_missing_return_is_that_records_error() -> None:
    assert apply(falls_off, [("a", 0), ("b", 2)]) == (
        [(1, ("b", 1))],
        {0: "Misfit: the record must be a `Count`, not None"},
    )


@weir.flat_map
def shares(count: Count) -> Iterator[Count]:
    for letter in count.word:
        yield Count(letter, 6 // count.n)


def test_a_trace_has_the_line_of_the_source() -> None:
    values, failures = apply(shares, [("ab", 2), ("c", 0)])
    assert declared(shares).main._target is not shares
    assert values == [(0, ("a", 3)), (0, ("b", 3))]
    assert failures[1].splitlines()[1:] == [
        f'  File "test_unboxing.py", line {shares.__code__.co_firstlineno + 3}, in shares',
        "    yield Count(letter, 6 // count.n)",
    ]


@weir.flat_map
def gives_one_text(count: Count) -> list[str]:
    return count.word  # type: ignore[return-value]


def test_a_text_in_place_of_a_list_is_not_taken_apart() -> None:
    values, failures = apply(gives_one_text, [("ab", 0)])
    assert values == []
    assert "a list, and not a `str`" in failures[0]

"""The functions that every SDK has."""

from collections.abc import Iterator
from dataclasses import dataclass

import weir


@dataclass
class Place:
    city: str
    zip: weir.Int32 | None


@dataclass
class Whole:
    flag: bool
    small: weir.Int32
    big: int
    ratio: float
    text: str
    data: bytes
    at: weir.Timestamp
    doc: weir.Json
    tags: list[str]
    grid: list[list[int]]
    place: Place
    stops: list[Place]


@dataclass
class SparsePlace:
    city: str | None
    zip: weir.Int32 | None


@dataclass
class Sparse:
    flag: bool | None
    small: weir.Int32 | None
    big: int | None
    ratio: float | None
    text: str | None
    data: bytes | None
    at: weir.Timestamp | None
    doc: weir.Json | None
    tags: list[str | None] | None
    grid: list[list[int | None] | None] | None
    place: SparsePlace | None
    stops: list[SparsePlace | None] | None


@dataclass
class Count:
    word: str
    n: int


@dataclass
class Note:
    word: str
    text: str


@weir.map
def echo(whole: Whole) -> Whole:
    return whole


@weir.map
def echo_sparse(sparse: Sparse) -> Sparse:
    return sparse


@weir.map
def negate(number: int) -> int:
    if number == -(2**63):
        raise OverflowError("cannot negate")
    return -number


@weir.map
def parse(text: str) -> int:
    if text == "later":
        raise weir.TemporaryError("try later")
    assert text != "crash", "crashed on purpose"
    if not (text.isascii() and text.isdigit() and len(text) <= 9):
        raise ValueError(f"not a number: {text}")
    return int(text)


@weir.filter
def is_even(number: int) -> bool:
    return number % 2 == 0


@dataclass
class Bounds:
    least: int
    most: int | None


@weir.filter
def within(number: int, config: Bounds) -> bool:
    return number >= config.least and (config.most is None or number <= config.most)


@weir.flat_map
def words(line: str) -> Iterator[Count]:
    for word in filter(None, line.split(" ")):
        if word == "!":
            raise ValueError("bad word")
        yield Count(word, 1)


@weir.flat_map
def copies(number: int) -> list[int]:
    return [number] * max(number, 0)


@weir.reduce
def add(total: Count, next: Count) -> Count:
    # The total changes before the check, which must leave no mark on it.
    total.n += next.n
    if next.n < 0:
        raise ValueError("negative count")
    return total


@weir.reduce
def concatenate(total: Note, next: Note) -> Note:
    return Note(total.word, total.text + next.text)


@weir.key
def last_digit(number: int) -> int:
    return number % 10


@weir.partition
def by_remainder(key: int, partitions: int) -> int:
    return key % partitions


@dataclass
class Prefix:
    prefix: str


@weir.map
class Label:
    def open(self, config: Prefix, subtask: weir.Subtask) -> None:
        if not config.prefix:
            raise ValueError("empty prefix")
        self.heading = f"{config.prefix} {subtask.index}/{subtask.count}"
        self.seen = 0

    def __call__(self, value: int) -> str:
        self.seen += 1
        return f"{self.heading} {value}"

    def close(self) -> None:
        print(f"closed after {self.seen}")

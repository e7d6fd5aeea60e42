"""The word count, written as a user would."""

from collections.abc import Iterator
from dataclasses import dataclass

import weir


@dataclass
class Count:
    word: str
    n: int


@weir.flat_map
def split(line: str) -> Iterator[Count]:
    for word in line.split():
        yield Count(word, 1)


@weir.reduce
def add_counts(total: Count, next: Count) -> Count:
    return Count(total.word, total.n + next.n)

"""The functions that job.yaml names. `weir build` imports this file."""

from collections.abc import Iterator
from dataclasses import dataclass

import weir


@dataclass
class Count:
    word: str
    n: int


@weir.flat_map
def split(line: str) -> Iterator[Count]:
    for word in line.lower().split():
        yield Count(word, 1)


@weir.reduce
def add(total: Count, next: Count) -> Count:
    return Count(total.word, total.n + next.n)

"""Write one of the benchmark's inputs, as two files of equal length so that Flink can read on both cores."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

SEED = 1
PARTS = 2
CHUNK = 200_000
WORDS_PER_LINE = 10
VOCABULARY = 50_000
USERS = 10_000
CHANNELS = ["web", "ios", "android", "partner"]

# Gives the lines with these numbers.
Lines = Callable[[range], Iterable[str]]


def words(rng: np.random.Generator) -> Lines:
    """Lines of words whose frequencies follow Zipf's law, as in natural text."""
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    vocabulary = np.array(["".join(rng.choice(letters, n)) for n in rng.integers(2, 11, VOCABULARY)], dtype=object)
    weights = 1 / np.arange(1, VOCABULARY + 1)

    def lines(numbers: range) -> Iterator[str]:
        picks = rng.choice(VOCABULARY, (len(numbers), WORDS_PER_LINE), p=weights / weights.sum())
        return (" ".join(row) + "\n" for row in vocabulary[picks].tolist())

    return lines


def bids(rng: np.random.Generator, per_millisecond: int = 20, users: int = USERS) -> Lines:
    """Bids in event time, each up to 2 s out of order."""

    def lines(numbers: range) -> Iterator[str]:
        n = len(numbers)
        times = 1_700_000_000_000 + np.arange(numbers.start, numbers.stop) // per_millisecond - rng.integers(0, 2000, n)
        columns = [rng.integers(0, high, n).tolist() for high in (1_000_000, users, 100_000, len(CHANNELS))]
        return (
            f'{{"auction":{auction},"user":"user-{user}","price":{price},"channel":"{CHANNELS[channel]}",'
            f'"url":"https://shop.example/items/{auction}?ref={CHANNELS[channel]}","ts":{ts}}}\n'
            for auction, user, price, channel, ts in zip(*columns, times.tolist(), strict=True)
        )

    return lines


@dataclass(frozen=True)
class Kind:
    lines: Callable[[np.random.Generator], Lines]
    extension: str
    # Whether each file is a stream of its own over the same span of time, and not the sequel of the one before.
    is_side_by_side: bool = False


KINDS = {
    "words": Kind(words, "txt"),
    "bids": Kind(bids, "jsonl"),
    "many-users": Kind(partial(bids, users=8_000_000), "jsonl"),
    "two-streams": Kind(partial(bids, per_millisecond=10), "jsonl", is_side_by_side=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("lines", type=int)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()

    kind = KINDS[args.kind]
    lines = kind.lines(np.random.default_rng(SEED))
    args.folder.mkdir(parents=True, exist_ok=True)
    for part in range(PARTS):
        numbers = range(args.lines * part // PARTS, args.lines * (part + 1) // PARTS)
        if kind.is_side_by_side:
            numbers = range(len(numbers))
        with (args.folder / f"part-{part}.{kind.extension}").open("w") as out:
            for start in range(0, len(numbers), CHUNK):
                out.writelines(lines(numbers[start : start + CHUNK]))


if __name__ == "__main__":
    main()

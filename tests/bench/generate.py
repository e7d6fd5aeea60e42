"""Write one of the benchmark's inputs, most as two files of equal length so that Flink can read on both cores."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import nexmark_events
import numpy as np

SEED = 1
CHUNK = 200_000
WORDS_PER_LINE = 10
VOCABULARY = 50_000
USERS = 10_000
PER_MILLISECOND = 20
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


def drawn_bids(rng: np.random.Generator, numbers: range, per_millisecond: int, users: int) -> list[list[int]]:
    """The columns auction, user, price, channel and time. Each bid is up to 2 s out of order."""
    n = len(numbers)
    times = 1_700_000_000_000 + np.arange(numbers.start, numbers.stop) // per_millisecond - rng.integers(0, 2000, n)
    columns = [rng.integers(0, high, n).tolist() for high in (1_000_000, users, 100_000, len(CHANNELS))]
    return [*columns, times.tolist()]


def url(auction: int, channel: int) -> str:
    return f"https://shop.example/items/{auction}?ref={CHANNELS[channel]}"


def bids(rng: np.random.Generator, per_millisecond: int = PER_MILLISECOND, users: int = USERS) -> Lines:
    def lines(numbers: range) -> Iterator[str]:
        return (
            f'{{"auction":{auction},"user":"user-{user}","price":{price},"channel":"{CHANNELS[channel]}",'
            f'"url":"{url(auction, channel)}","ts":{ts}}}\n'
            for auction, user, price, channel, ts in zip(*drawn_bids(rng, numbers, per_millisecond, users), strict=True)
        )

    return lines


def bid_rows(rng: np.random.Generator) -> Lines:
    """Numbered bids as CSV that a database can load."""

    def lines(numbers: range) -> Iterator[str]:
        if numbers.start == 0:
            yield "id,auction,bidder,price,channel,url,ts\n"
        *columns, times = drawn_bids(rng, numbers, PER_MILLISECOND, USERS)
        texts = np.datetime_as_string(np.array(times, dtype="datetime64[ms]"), unit="us").tolist()
        for number, auction, user, price, channel, ts in zip(numbers, *columns, texts, strict=True):
            yield f"{number},{auction},user-{user},{price},{CHANNELS[channel]},{url(auction, channel)},{ts}\n"

    return lines


@dataclass(frozen=True)
class Kind:
    lines: Callable[[np.random.Generator], Lines]
    extension: str
    # Whether each file is a stream of its own over the same span of time, and not the sequel of the one before.
    is_side_by_side: bool = False
    parts: int = 2


KINDS = {
    "words": Kind(words, "txt"),
    "bids": Kind(bids, "jsonl"),
    "many-users": Kind(partial(bids, users=8_000_000), "jsonl"),
    "two-streams": Kind(partial(bids, per_millisecond=10), "jsonl", is_side_by_side=True),
    "bid-rows": Kind(bid_rows, "csv", parts=1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=[*KINDS, "nexmark"])
    parser.add_argument("lines", type=int)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()

    rng = np.random.default_rng(SEED)
    if args.kind == "nexmark":
        nexmark_events.write(rng, args.lines, args.folder, parts=2)
        return
    kind = KINDS[args.kind]
    lines = kind.lines(rng)
    args.folder.mkdir(parents=True, exist_ok=True)
    for part in range(kind.parts):
        numbers = range(args.lines * part // kind.parts, args.lines * (part + 1) // kind.parts)
        if kind.is_side_by_side:
            numbers = range(len(numbers))
        with (args.folder / f"part-{part}.{kind.extension}").open("w") as out:
            for start in range(0, len(numbers), CHUNK):
                out.writelines(lines(numbers[start : start + CHUNK]))


if __name__ == "__main__":
    main()

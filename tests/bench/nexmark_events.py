"""Nexmark's people, auctions and bids, in the proportions, sizes and skew that its generator has by default."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]

# Each round of events has a person, then auctions, then bids.
ROUND, AUCTIONS = 50, 3
PER_MILLISECOND = 10
FIRST_TIME, FIRST_ID, FIRST_CATEGORY, CATEGORIES = 1_700_000_000_000, 1000, 10, 5
ACTIVE_PEOPLE, OPEN_AUCTIONS = 1000, 100
# An id may be named a little before it exists.
LEAD = 10
# One of so many people or auctions is the hot one.
HOT_AMONG = 100
STATES = ["AZ", "CA", "ID", "OR", "WA", "WY"]
CITIES = ["Phoenix", "Los Angeles", "San Francisco", "Boise", "Portland", "Bend", "Redmond", "Seattle", "Cheyenne"]
ROUNDS_AT_ONCE = 4000


class Events:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.letters = "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 1 << 16))

    def persons(self, rounds: Numbers) -> dict[str, object]:
        n = len(rounds)
        return {
            "id": FIRST_ID + rounds,
            "name": self._texts(n, 12),
            "email": self._texts(n, 17),
            "credit_card": self._texts(n, 19),
            "city": self.rng.choice(CITIES, n),
            "state": self.rng.choice(STATES, n),
            "ts": time_of(rounds * ROUND),
            "extra": self._texts(n, 134),
        }

    def auctions(self, rounds: Numbers) -> dict[str, object]:
        rounds, places = spread(rounds, AUCTIONS)
        n, times = len(rounds), time_of(rounds * ROUND + 1 + places)
        first_bids = self._prices(n)
        mean_life = OPEN_AUCTIONS * ROUND // AUCTIONS // PER_MILLISECOND
        return {
            "id": FIRST_ID + rounds * AUCTIONS + places,
            "item": self._texts(n, 12),
            "description": self._texts(n, 52),
            "initial_bid": first_bids,
            "reserve": first_bids + self._prices(n),
            "ts": times,
            "expires": times + 1 + self.rng.integers(0, 2 * mean_life, n),
            "seller": self._pick(rounds, ACTIVE_PEOPLE, hot_share=0.75),
            "category": FIRST_CATEGORY + self.rng.integers(0, CATEGORIES, n),
            "extra": self._texts(n, 388),
        }

    def bids(self, rounds: Numbers) -> dict[str, object]:
        rounds, places = spread(rounds, ROUND - 1 - AUCTIONS)
        return {
            "auction": self._pick((rounds + 1) * AUCTIONS - 1, OPEN_AUCTIONS, hot_share=0.5),
            "bidder": self._pick(rounds, ACTIVE_PEOPLE, hot_share=0.75, hot_place=1),
            "price": self._prices(len(rounds)),
            "ts": time_of(rounds * ROUND + 1 + AUCTIONS + places),
            "extra": self._texts(len(rounds), 68),
        }

    def _pick(self, newest: Numbers, recent: int, hot_share: float, hot_place: int = 0) -> Numbers:
        any_recent = self.rng.integers(np.maximum(newest - recent, 0), newest + 1 + LEAD)
        is_hot = self.rng.random(len(newest)) < hot_share
        return FIRST_ID + np.where(is_hot, newest // HOT_AMONG * HOT_AMONG + hot_place, any_recent)

    def _prices(self, n: int) -> Numbers:
        return np.round(100 * 10 ** (6 * self.rng.random(n))).astype(np.int64)

    def _texts(self, n: int, mean_length: int) -> list[str]:
        lengths = self.rng.integers(mean_length * 4 // 5, mean_length * 6 // 5 + 1, n).tolist()
        starts = self.rng.integers(0, len(self.letters) - 2 * mean_length, n).tolist()
        return [self.letters[start : start + length] for start, length in zip(starts, lengths, strict=True)]


def spread(rounds: Numbers, each: int) -> tuple[Numbers, Numbers]:
    """The round of each event, and its place among its kind there."""
    return np.repeat(rounds, each), np.tile(np.arange(each), len(rounds))


def time_of(events: Numbers) -> Numbers:
    return FIRST_TIME + events // PER_MILLISECOND


def write(rng: np.random.Generator, count: int, folder: Path, parts: int) -> None:
    """A folder for each kind. Its files take the rounds in turn, as the partitions of a topic would."""
    events, encode = Events(rng), json.JSONEncoder(separators=(",", ":")).encode
    for kind in [events.persons, events.auctions, events.bids]:
        (folder / kind.__name__).mkdir(parents=True, exist_ok=True)
        for part in range(parts):
            rounds = np.arange(part, max(count // ROUND, parts), parts)
            with (folder / kind.__name__ / f"part-{part}.jsonl").open("w") as out:
                for start in range(0, len(rounds), ROUNDS_AT_ONCE):
                    fields = kind(rounds[start : start + ROUNDS_AT_ONCE])
                    rows = zip(*(np.asarray(values).tolist() for values in fields.values()), strict=True)
                    out.writelines(encode(dict(zip(fields, row, strict=True))) + "\n" for row in rows)

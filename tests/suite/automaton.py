"""A model of `obey` and of the step that runs it, which goes event by event."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness import GREATEST, LEAST, Record

ORDER = {"row": "int64", "key": "string", "act": "string", "n": "int64", "ts": "int64"}
LAG = 5

# These change the state whenever they touch it, so it is plain when a time to live starts anew.
GROWING = ["add", "push", "put", "set", "set", "delete", "show", "show"]
ACTS = [*GROWING, *GROWING, "forget", "push", "take", "put", "remove", "remove", "clear", "fail"]


def orders(seed: int, acts: Sequence[str]) -> list[Record]:
    chance, now = random.Random(seed), 0
    made: list[Record] = []
    for row in range(600):
        now += 30 if chance.randrange(50) == 0 else chance.randrange(2)
        key, time = chance.choice(["a", "é", "a key that is too long to pack"]), now - chance.randrange(8)
        act, n = "panic" if row == 300 else chance.choice(acts), chance.choice([-1, 1]) * chance.randrange(1, 12)
        # By chance alone, a deletion would seldom meet a timer.
        if act == "delete" and (setters := [order for order in made[-20:] if order["act"] == "set"]):
            setter = chance.choice(setters)
            key, n = setter["key"], setter["ts"] + setter["n"] - time
        made.append({"row": row, "key": key, "act": act, "n": n, "ts": time})
    # These all fire in one call at the end, where one deletes the next.
    return made + [{"row": 600 + n, "key": "a", "act": "set", "n": 100 + n, "ts": now} for n in range(10)]


def as_option(value: object) -> str:
    return "None" if value is None else f"Some({value})"


@dataclass
class Memory:
    value: int | None = None
    items: list[int] = field(default_factory=list)
    entries: dict[int, str] = field(default_factory=dict)  # the texts are in their quotes
    updated: int | None = None

    def change(self, time: int) -> None:
        self.updated = time if self.updated is None else max(self.updated, time)

    def shown(self, key: str) -> str:
        entries = ", ".join(f"({number}, {text})" for number, text in sorted(self.entries.items()))
        return f"{key} has {as_option(self.value)} {self.items} [{entries}]"


class Automaton:
    """Has each output with the row of its order, which a timer's lacks, and a text for each error."""

    def __init__(self, orders: Sequence[Record], ttl: int | None) -> None:
        self.outputs: list[tuple[int | None, str]] = []
        self.errors: list[str] = []
        self.memories: defaultdict[str, Memory] = defaultdict(Memory)
        self.timers: set[tuple[int, str]] = set()
        self.ttl, self.watermark = ttl, LEAST
        for order in orders:
            self.obey(order["row"], order["key"], order["act"], order["n"], order["ts"])
            self.advance(order["ts"] - LAG - 1)
        self.advance(GREATEST)

    def memory(self, key: str, watermark: int) -> Memory:
        updated = self.memories[key].updated
        if self.ttl is not None and updated is not None and updated + self.ttl <= watermark:
            del self.memories[key]
        return self.memories[key]

    def obey(self, row: int, key: str, act: str, n: int, time: int) -> None:
        memory = self.memory(key, self.watermark)
        entry = n % 4 if n >= 0 else -(-n % 4)  # a remainder in Rust has the sign of the number
        match act:
            case "add":
                memory.value = (memory.value or 0) + n
            case "forget":
                memory.value = None
            case "push":
                memory.items.append(n)
            case "take":
                self.outputs.append((row, f"took {memory.items}"))
                memory.items = []
            case "put":
                memory.entries[entry] = f'"{n}"'
            case "remove":
                self.outputs.append((row, f"removed {as_option(memory.entries.pop(entry, None))}"))
            case "clear":
                memory.entries.clear()
            case "set":
                self.timers.add((time + n, key))
            case "delete":
                self.timers.discard((time + n, key))
            case "show":
                self.outputs.append((row, memory.shown(key)))
            case _:
                # Each language has its own words for a failed assertion.
                self.errors.append("told to fail" if act == "fail" else "")
        if act in ("add", "push", "put"):
            memory.change(time)

    def advance(self, watermark: int) -> None:
        if watermark > self.watermark:
            while self.timers and min(self.timers)[0] <= watermark:
                self.ring(*min(self.timers))
            self.watermark = watermark

    def ring(self, time: int, key: str) -> None:
        self.timers.remove((time, key))
        memory = self.memory(key, max(time, self.watermark))
        match time % 9:
            case 0:
                self.timers.add((time + 2, key))
            case 3:
                self.timers.add((time - 2, key))
            case 4:
                self.timers.discard((time + 1, key))
            case 5:
                memory.items.append(time)
                memory.change(time)
            case 6:
                self.errors.append("a bad time")
                return
        self.outputs.append((None, memory.shown(key)))

"""Process and window functions, a migration, a source and a sink."""

from collections.abc import Iterator
from dataclasses import dataclass

import weir

from .plain import Count, Note


@dataclass
class Order:
    act: str
    n: int


def debug(value: int | str | None) -> str:
    """An optional value as the Rust automaton shows it."""
    return "None" if value is None else f'Some("{value}")' if isinstance(value, str) else f"Some({value})"


@weir.process
class Obey:
    value: weir.ValueState[int]
    list: weir.ListState[int]
    map: weir.MapState[int, str]

    def __call__(self, order: Order, cx: weir.Context[str]) -> Iterator[str]:
        if cx.time is None:
            raise ValueError("no time")
        n, later = order.n, cx.time + order.n
        # Rust's remainder has the sign of `n`.
        entry = n % 4 if n >= 0 else -(-n % 4)
        match order.act:
            case "add":
                self.value.set(self.value.get(0) + n)
            case "forget":
                self.value.clear()
            case "push":
                self.list.append(n)
            case "take":
                yield f"took {self.list.take()}"
            case "put":
                self.map[entry] = str(n)
            case "remove":
                yield f"removed {debug(self.map.pop(entry, None))}"
            case "clear":
                self.map.clear()
            case "set":
                cx.set_timer(later)
            case "delete":
                cx.delete_timer(later)
            case "show":
                yield self.show(cx)
            case other:
                self.list.append(-1)
                cx.set_timer(later)
                yield "never seen"
                assert other == "fail"
                raise ValueError("told to fail")

    def on_timer(self, timer: weir.Timer, cx: weir.Context[str]) -> Iterator[str]:
        match timer.time % 9:
            case 0:
                cx.set_timer(timer.time + 2)
            case 3:
                cx.set_timer(timer.time - 2)
            case 4:
                cx.delete_timer(timer.time + 1)
            case 5:
                self.list.append(timer.time)
            case 6:
                raise ValueError("a bad time")
        yield self.show(cx)

    def show(self, cx: weir.Context[str]) -> str:
        entries = ", ".join(f'({key}, "{value}")' for key, value in self.map.items())
        return f"{cx.key} has {debug(self.value.get())} {list(self.list)} [{entries}]"


@weir.process
class Scale:
    factors: weir.BroadcastState[str, int]
    unknown: weir.SideOutput[str]

    def __call__(self, count: Count, cx: weir.Context[None]) -> Iterator[Count]:
        if (factor := self.factors.get(count.word)) is None:
            self.unknown.emit(count.word)
        else:
            yield Count(count.word, count.n * factor)

    def on_right(self, factor: Count, cx: weir.Context[None]) -> None:
        self.factors[factor.word] = factor.n


@dataclass
class Summary:
    word: str
    start: weir.Timestamp
    end: weir.Timestamp
    counts: list[int]


@weir.window
def summarise(window: weir.Window[str], counts: list[Count]) -> Iterator[Summary]:
    yield Summary(window.key, window.start, window.end, [count.n for count in counts])


@weir.migrate
def to_count(note: Note) -> Count:
    return Count(note.word, len(note.text))


@dataclass
class Goal:
    to: int


@weir.source
class CountUp:
    def open(self, config: Goal, subtask: weir.Subtask) -> None:
        self.to, self.stride = config.to, subtask.count
        self.first = subtask.index or subtask.count

    def __call__(self, last: int | None, emit: weir.Emit[int]) -> int | weir.End:
        numbers = range(self.first if last is None else last + self.stride, self.to + 1, self.stride)[:100]
        for number in numbers:
            emit(number)
        return numbers[-1] if numbers else weir.END


@weir.sink
class Collect:
    def __init__(self) -> None:
        self.held: list[int] = []

    def __call__(self, value: int) -> None:
        if value < 0:
            raise ValueError("negative value")
        assert value != 13, "crashed on purpose"
        self.held.append(value)

    def flush(self) -> None:
        for value in self.held:
            print(f"delivered {value}")
        self.held.clear()

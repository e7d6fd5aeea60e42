"""Reducers, rolling and in windows. The order of a concatenation shows which records it had, and when."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import reduce

from harness import COUNT, GREATEST, Job, Record, Weir, expect_in_any_order, timestamp

# A record that serves as a Count and as a Note.
EVENT = {**COUNT, "text": "string", "ts": "int64"}
WORDS = ["a", "b", "", "ü\U0001f30a", "a word that is longer than most"]
GAP = 12

Reducer = Callable[[Record, Record], Record | None]
Window = tuple[str, int, int]  # a key, a start and an end


def add(total: Record, count: Record) -> Record | None:
    """None stands for an error."""
    return None if count["n"] < 0 else {**total, "n": total["n"] + count["n"]}


def concatenate(total: Record, note: Record) -> Record:
    return {**total, "text": total["text"] + note["text"]}


def events(seed: int, letters: str = "é\U0001f30a.") -> list[Record]:
    """In no order of time. A few have a count below 0."""
    chance = random.Random(seed)
    return [
        {
            "word": chance.choice(WORDS),
            "n": chance.choice([-1, 0, 1, 2, 3, 5, 8, 2**32, 2**53 + 1]),
            "text": f"{row}{chance.choice(letters)}",
            "ts": chance.randrange(-100, 500),
        }
        for row in range(300)
    ]


def only(record: Record, *names: str) -> Record:
    return {name: record[name] for name in names}


def rolling(records: Iterable[Record], reducer: Reducer, totals: dict[str, Record]) -> Iterator[Record]:
    """The total after each record that does not fail."""
    for record in records:
        word = record["word"]
        if total := reducer(totals[word], record) if word in totals else record:
            totals[word] = total
            yield total


def in_windows(records: Iterable[Record], size: int, slide: int) -> dict[Window, list[Record]]:
    windows = defaultdict(list)
    for record in records:
        for start in range(record["ts"] // slide * slide, record["ts"] - size, -slide):
            windows[record["word"], start, start + size].append(record)
    return windows


def in_sessions(records: Iterable[Record]) -> dict[Window, list[Record]]:
    """When a record joins sessions, the earlier one's records come first, and it comes last."""
    sessions: dict[Window, list[Record]] = {}
    for record in records:
        word, start, end = record["word"], record["ts"], record["ts"] + GAP
        touched = sorted(other for other in sessions if other[0] == word and other[1] <= end and start <= other[2])
        merged = word, min([start, *(other[1] for other in touched)]), max([end, *(other[2] for other in touched)])
        sessions[merged] = [*(earlier for other in touched for earlier in sessions.pop(other)), record]
    return sessions


def folded(windows: dict[Window, list[Record]], reducer: Reducer, name: str) -> Iterator[Record]:
    for (_, start, end), records in windows.items():
        total = reduce(lambda total, record: reducer(total, record) or total, records)
        yield {**only(total, "word", name), "window_start": timestamp(start), "window_end": timestamp(end)}


def rolling_reducers(weir: Weir) -> None:
    job = Job()
    records = [*events(1), *({"word": "edge", "n": n, "text": "", "ts": 0} for n in (-2, GREATEST - 1, -1, 3))]
    source = job.source(records, EVENT, batch=40)
    job.step("sums", source, ["errors"], key_by=["word"], reduce="m.add")
    job.step("texts", source, key_by=["word"], reduce="m.concatenate")

    run, sums = weir.run(job), [only(total, "word", "n") for total in rolling(records, add, {})]
    run.gave("sums", sums)
    run.rejected("sums", ["negative count"] * (len(records) - len(sums)))
    run.gave("texts", [only(total, "word", "text") for total in rolling(records, concatenate, {})])


def reducers_in_windows(weir: Weir) -> None:
    job, records = Job(), events(2)
    source = job.source(records, EVENT, batch=40, event_time={"field": "ts"})
    job.step("sums", source, ["errors"], key_by=["word"], window={"tumbling": "50ms"}, reduce="m.add")
    job.step("sliding", source, key_by=["word"], window={"sliding": "60ms", "slide": "20ms"}, reduce="m.concatenate")
    job.step("sessions", source, key_by=["word"], window={"session": f"{GAP}ms"}, reduce="m.concatenate")

    run, tumbling = weir.run(job), in_windows(records, 50, 50)
    expect_in_any_order("sums", run["sums"], folded(tumbling, add, "n"))
    run.rejected("sums", ["negative count" for own in tumbling.values() for record in own[1:] if record["n"] < 0])
    expect_in_any_order("sliding", run["sliding"], folded(in_windows(records, 60, 20), concatenate, "text"))
    expect_in_any_order("sessions", run["sessions"], folded(in_sessions(records), concatenate, "text"))


CASES = [rolling_reducers, reducers_in_windows]

"""A process function's state and timers, against a host that holds a list and a map."""

import struct
from collections.abc import Iterator
from typing import Any

import pytest
from driving import batch, opened

import weir
from weir._values.columns import decode
from weir._values.types import tuple_of, type_of
from weir._wire import CLEAR, DELETE_TIMER, PUT, REMOVE, SET_TIMER, Refusal


def stored(number: int) -> bytes:
    return struct.pack("<Bq", 1, number)


class Host:
    def __init__(self) -> None:
        self.reads = 0

    def read(self, state: int, slot: int) -> bytes:
        self.reads += 1
        return b"".join(map(stored, [1, 2] if state == 1 else [9, 90, -1, 10]))

    def look_up(self, state: int, slot: int, key: bytes) -> bytes:
        return {stored(9): stored(90), stored(-1): stored(10)}.get(key, b"")


@weir.process
class Evaluate:
    value: weir.ValueState[list[int]]
    items: weir.ListState[int]
    entries: weir.MapState[int, int]
    shared: weir.BroadcastState[int, int]
    side: weir.SideOutput[int]

    def __call__(self, expression: str, cx: weir.Context[tuple[int]]) -> Iterator[str]:
        yield str(eval(expression, {**vars(self), "cx": cx}))

    def on_timer(self, timer: weir.Timer, cx: weir.Context[None]) -> Iterator[str]:
        yield f"fired {timer.time}"


def run(*script: str | int, host: Host | None = None, watermark: int = 0) -> tuple[list[str], list[Any]]:
    """Runs expressions and timers for the key 7, and gives the output and the changes."""
    events = [(0, 0, 10 - at) if isinstance(it, str) else (0, 2, it) for at, it in enumerate(script)]
    packed = b"".join(struct.pack("<IIqq", *event, watermark if at else 0) for at, event in enumerate(events))
    keys = batch(tuple_of(*[type_of(bytes)] * 5), [(stored(7), b"", b"\1", b"\1", b"")])
    rows = batch(type_of(str), [it for it in script if isinstance(it, str)])
    effects = opened(Evaluate).run(host or Host(), packed, keys, rows, 0)
    changes, rest = [], effects.changes
    while rest:
        edit, state, event, length = struct.unpack_from("<BBII", rest)
        changes.append((edit, state, event, rest[10 : 10 + length]))
        rest = rest[10 + length :]
    return decode(type_of(str), effects.outputs[0][0]), changes


def test_appending_and_single_entries_fetch_nothing_whole() -> None:
    host = Host()
    output, changes = run("items.append(3)", "bool(items)", "entries.pop(9)", "9 in entries", "cx.key", host=host)
    assert (output, host.reads) == (["None", "True", "90", "False", "(7,)"], 0)
    # The first event has the latest time.
    assert changes == [(PUT, 1, 0, stored(3)), (REMOVE, 2, 0, stored(9))]


def test_what_is_fetched_merges_with_what_has_changed() -> None:
    output, changes = run(
        "items.append(3), items.take(), len(items)", "entries.pop(9), entries.update({4: 5})", "{**entries}"
    )
    assert output == ["(None, [1, 2, 3], 0)", "(90, None)", "{-1: 10, 4: 5}"]
    assert changes == [(CLEAR, 1, 0, b""), (REMOVE, 2, 0, stored(9)), (PUT, 2, 0, stored(4) + stored(5))]


def test_state_holds_copies() -> None:
    output, _ = run("value.set(it := [1]), it.append(2), value.get().append(3)", "value.get()")
    assert output[1] == "[1]"


def test_a_deleted_timer_is_skipped() -> None:
    output, changes = run("cx.delete_timer(5)", 5, 6, watermark=6)
    assert (output, changes) == (["None", "fired 6"], [(DELETE_TIMER, 0, 0, struct.pack("<q", 5))])


def test_a_call_ends_before_an_event_that_a_new_timer_precedes() -> None:
    output, changes = run("cx.set_timer(5)", 4, 6, watermark=6)
    assert (output, changes) == (["None", "fired 4"], [(SET_TIMER, 0, 0, struct.pack("<q", 5))])


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("shared.clear()", "only a record of the broadcast input"),
        ("items.append(2**63)", "the field `items` must be an int"),
        ("side.emit('x')", "the field `value` must be an int"),
        ("cx.set_timer(2**63)", "must fit int64"),
    ],
)
def test_misuse_fails_its_event(expression: str, message: str) -> None:
    with pytest.raises(Refusal, match=message) as raised:
        run("1", expression, "2")
    assert raised.value.cause[0] == 1

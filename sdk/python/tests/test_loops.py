"""What a failing, mutating or prolific function does to the rest of its call."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pytest
from driving import apply, batch, opened, results

import weir
from weir._values.columns import decode
from weir._values.scalars import indices, pack
from weir._wire import Batch, Refusal


@dataclass
class Count:
    word: str
    n: int


@dataclass
class Basket:
    items: list[str]


@weir.map
def awkward(act: str) -> int:
    if act == "stop":
        next(iter(()))
    if act == "exit":
        sys.exit(3)
    if act == "later":
        raise weir.TemporaryError("down") from KeyError("\ud800")
    return 1 << int(act)


def test_any_exception_or_misfit_costs_only_its_record() -> None:
    values, failures = apply(awkward, ["1", "stop", "exit", "63", "x", "2"])
    assert (values, list(failures)) == ([(0, 2), (5, 4)], [1, 2, 3, 4])
    assert failures[3] == f"the field `value` must be an int that fits int64, not {2**63}"


def test_an_error_has_the_users_frames_and_its_cause() -> None:
    function = opened(awkward)
    ((_, error),) = function.apply(batch(function.input, ["later"])).failures
    assert error.temporary
    assert error.message.splitlines() == [
        "TemporaryError: down",
        f'  File "test_loops.py", line {awkward.__code__.co_firstlineno + 7}, in awkward',
        '    raise weir.TemporaryError("down") from KeyError("\\ud800")',
        "caused by KeyError: '\\ud800'",
    ]


@weir.flat_map
def prefixes(text: str) -> Iterator[Basket]:
    basket = Basket([])
    for letter in text:
        if letter == "!":
            raise ValueError
        basket.items.append("\ud800" if letter == "?" else letter)
        yield basket


def test_a_flat_map_emits_copies_and_takes_them_back_if_it_fails() -> None:
    values, failures = apply(prefixes, ["ab", "c!", "d?", "e"])
    assert (values, list(failures)) == ([(0, (["a"],)), (0, (["a", "b"],)), (3, (["e"],))], [1, 2])


@weir.map
def inflate(size: int) -> str:
    return "x" * size


@weir.flat_map
def repeat(times: int) -> Iterator[Count]:
    for _ in range(times):
        yield Count("", 0)


@pytest.mark.parametrize(("target", "size"), [(inflate, 400_000), (repeat, 15_000)])
def test_a_call_stops_once_its_output_is_large(target: Any, size: int) -> None:
    function = opened(target)
    assert 1 <= function.apply(batch(function.input, [size] * 1000)).consumed <= 4


@weir.filter
def is_truthy(number: int) -> bool:
    return number and True  # type: ignore[return-value]


def test_a_filter_must_give_a_bool() -> None:
    function = opened(is_truthy)
    outcome = function.apply(batch(function.input, [1, 0, 2]))
    assert (indices(outcome.parents), [failure.row for failure in outcome.failures]) == ([0, 2], [1])


@weir.reduce
def gather(total: Basket, next: Basket) -> Basket:
    total.items += next.items
    next.items.clear()
    if "!" in total.items:
        raise ValueError
    return total


@weir.reduce
def add(total: Count, next: Count) -> Count:
    return Count(total.word, total.n + next.n)


def reduce(target: Any, stored: list[Any], rows: list[Any], slots: list[int]) -> Any:
    function = opened(target)
    outcome = function.reduce(batch(function.input, stored), batch(function.input, rows), pack("I", slots))
    return outcome.consumed, *results(function.output, outcome)


def accumulate(target: Any, rows: list[Any], slots: list[int], sources: list[int]) -> list[Any]:
    function = opened(target)
    batches = batch(function.input, []), batch(function.input, rows)
    return decode(function.output, function.accumulate(*batches, max(slots) + 1, pack("I", slots), pack("I", sources)))


def test_a_reducer_that_fails_after_changing_its_total_leaves_it() -> None:
    _, values, failures = reduce(gather, [(["a"],)], [(["b"],), (["!"],), (["c"],)], [0, 0, 0])
    assert (values, list(failures)) == ([(0, (["a", "b"],)), (2, (["a", "b", "c"],))], [1])


def test_a_new_total_has_the_fields_that_the_reducer_does_not_read() -> None:
    _, values, _ = reduce(add, [("a", 1)], [("a", 1), ("é", 2), ("z", 3), ("é", 4)], [0, 1, 900, 1])
    assert [value for _, value in values] == [("a", 2), ("é", 2), ("z", 3), ("é", 6)]


def test_a_total_that_does_not_fit_ends_the_call_before_any_row_builds_on_it() -> None:
    consumed, values, failures = reduce(add, [("a", 2**63 - 2)], [("a", 1), ("a", 1), ("a", -5)], [0, 0, 0])
    assert (consumed, values, list(failures)) == (2, [(0, ("a", 2**63 - 1))], [1])


def test_accumulators_that_share_a_row_or_merge_stay_apart() -> None:
    totals = accumulate(gather, [(["a"],), (["b"],)], [0, 1, 0, 1, 1], [0, 0, 1, 1, 2])
    assert totals == [(["a", "b"],), (["a", "b", "a", "b"],)]


def test_accumulating_fails_at_a_total_that_does_not_fit_even_for_a_moment() -> None:
    steps = [0] * 40_000 + [1, 1, 2]
    with pytest.raises(Refusal) as raised:
        accumulate(add, [("a", 0), ("a", 2**62), ("a", -(2**62))], [0] * len(steps), steps)
    assert raised.value.cause[0] == 40_001


@dataclass
class Settings:
    prefix: str
    times: int = 2
    endings: list[str] = field(default_factory=lambda: ["!"])


@weir.map
class Shout:
    def open(self, subtask: weir.Subtask, config: Settings) -> None:
        self.config, self.index = config, subtask.index

    def __call__(self, text: str) -> str:
        return f"{self.index}{self.config.prefix}{text * self.config.times}{self.config.endings[0]}"


def test_a_config_falls_back_on_its_defaults() -> None:
    assert [it.optional for it in opened(Shout, "", 0, []).signature().config.fields] == [False, True, True, False]
    assert apply(Shout, ["a"], ">", None, None)[0] == [(0, "1>aa!")]
    assert apply(Shout, ["a"], ">", 0, ["?"])[0] == [(0, "1>?")]


@weir.source
def countdown(left: int | None, emit: weir.Emit[Basket]) -> int | weir.End:
    left = 2 if left is None else left
    emit(basket := Basket([str(left)]))
    basket.items.clear()
    return left - 1 or weir.END


def test_a_source_goes_from_no_position_to_its_end() -> None:
    function = opened(countdown)
    first = function.read(Batch(0, []))
    last = function.read(first.position)
    assert [it.records.columns[1].values for it in (first, last)] == [b"2", b"1"]
    assert (first.position.rows, last.position.rows) == (1, 0)
    with pytest.raises(Refusal, match="in its position, the field `value` must be"):
        function.read(
            first.position._replace(columns=[first.position.columns[0]._replace(values=pack("q", [-(2**63)]))])
        )

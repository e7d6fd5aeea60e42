"""Reducers. A total is kept frozen, so a call that fails cannot have changed it."""

from typing import Any

from weir._errors import explain
from weir._kinds.output import Output, fitting, in_order, paced, parents_of_one_each, passed, specialised, width_of
from weir._kinds.transform import Transform
from weir._values.columns import PartialRows, decode
from weir._values.scalars import indices, pack
from weir._values.types import type_of
from weir._wire import Batch, Error, Failure, FunctionKind, Outcome, Refusal

# A slot without a total. `None` may be one.
_EMPTY: Any = object()

# Folds rows until one starts a new total, and gives that one.
_ROLL = """
def made(rows, totals, step, empty, {fields}):
    for record, slot in rows:
        try:
            total = totals[slot]
        except IndexError:
            return record, slot
        if total is empty:
            return record, slot
        {values} = totals[slot] = step(total, record); {appends}
"""


class Reduce(Transform):
    kind = FunctionKind.REDUCE
    usage = ("total: T, next: T) -> T", 2)

    def declare(self) -> None:
        self.input = self.output = type_of(self.main.result())
        if any(type_of(hint) != self.input for hint in self.main.takes):
            raise self.main.mistake("its parameters and its result must have the same type")
        self.main.prepare([self.input, self.input], self.output)
        self._roll = specialised(_ROLL, width_of(self.output))

    def reduce(self, accumulators: Batch, batch: Batch, slots: bytes) -> Outcome:
        output, totals = Output(self.output), decode(self.input, accumulators)
        rows = PartialRows(self.input, batch, self.main.unread[1])
        rest = paced(zip(rows, memoryview(slots).cast("I"), strict=False), batch.rows, output)
        failures: dict[int, Error] = {}
        while True:
            try:
                new = self._roll(rest, totals, self.step, _EMPTY, *output.fields)
            except BaseException as error:
                failures[len(output) + len(failures)] = explain(error)
                continue
            if new is None:
                break
            record, slot = new
            totals += [_EMPTY] * (slot + 1 - len(totals))
            totals[slot] = rows.complete(record, len(output.first) + len(failures))
            output.add(totals[slot])

        consumed, records = len(output) + len(failures), output.batch()
        if records is None:
            return _up_to_misfit(output, passed(consumed, failures), failures)
        return Outcome(consumed, records, parents_of_one_each(consumed, failures), in_order(failures))

    def accumulate(self, accumulators: Batch, batch: Batch, count: int, slots: bytes, sources: bytes) -> Batch:
        step, rows, empty = self.step, batch.rows, _EMPTY
        # A source counts on from the rows into the accumulators, so one list holds both.
        known = decode(self.input, batch) + decode(self.input, accumulators) + [empty] * (count - accumulators.rows)
        steps, done, all_steps = zip(indices(slots), indices(sources), strict=True), 0, len(slots) // 4
        while done < all_steps:
            output = Output(self.output)
            add = output.add
            for slot, source in paced(steps, all_steps - done, output):
                total, record = known[rows + slot], known[source]
                if total is not empty:
                    try:
                        record = step(total, record)
                    except BaseException as error:
                        _check(output, done)
                        raise Refusal(Failure(done + len(output), explain(error))) from None
                known[rows + slot] = record
                add(record)
            _check(output, done)
            done += len(output)
        return fitting(self.output, known[rows:])


def _up_to_misfit(output: Output, parents: list[int], failures: dict[int, Error]) -> Outcome:
    """Later rows may have built on a total that does not fit, so the host has to send them again."""
    at, error = output.first_misfit()
    earlier = [failure for failure in in_order(failures) if failure.row < parents[at]]
    records = fitting(output.type, output.values()[:at])
    return Outcome(parents[at] + 1, records, pack("I", parents[:at]), [*earlier, Failure(parents[at], error)])


def _check(output: Output, first_step: int) -> None:
    """Every total must fit, and not only the last: otherwise the result would depend on where calls end."""
    if output.batch() is None:
        at, error = output.first_misfit()
        raise Refusal(Failure(first_step + at, error))

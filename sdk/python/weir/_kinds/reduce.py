"""Reducers. A total is kept frozen, so a call that fails cannot have changed it."""

from typing import Any

from weir._errors import explain
from weir._kinds.output import fitting, in_order, one_for_each, paced, passed
from weir._kinds.transform import Transform
from weir._values.columns import decode, encode, misfits, rows_of
from weir._values.scalars import indices, pack
from weir._values.types import type_of
from weir._wire import Batch, Error, Failure, FunctionKind, Outcome, Refusal

# A slot without a total. `None` may be one.
_EMPTY: Any = object()


class Reduce(Transform):
    kind = FunctionKind.REDUCE
    usage = ("total: T, next: T) -> T", 2)

    def declare(self) -> None:
        self.input = self.output = type_of(self.main.result())
        if any(type_of(hint) != self.input for hint in self.main.takes):
            raise self.main.mistake("its parameters and its result must have the same type")
        self.main.prepare([self.input, self.input], self.output)

    def reduce(self, accumulators: Batch, batch: Batch, slot_bytes: bytes) -> Outcome:
        step, slots, empty = self.step, indices(slot_bytes), _EMPTY
        totals = decode(self.input, accumulators)
        totals += [empty] * (max(slots) + 1 - len(totals))
        values: list[Any] = []
        failures: dict[int, Error] = {}
        for record, slot in zip(paced(rows_of(self.input, batch), batch.rows, values), slots, strict=False):
            total = totals[slot]
            if total is not empty:
                try:
                    record = step(total, record)
                except BaseException as error:
                    failures[len(values) + len(failures)] = explain(error)
                    continue
            totals[slot] = record
            values.append(record)

        consumed, records = len(values) + len(failures), encode(self.output, values)
        if records is None:
            return self._up_to_misfit(values, failures)
        return Outcome(
            consumed, records, pack("I", passed(consumed, failures)) if failures else b"", in_order(failures)
        )

    def _up_to_misfit(self, values: list[Any], failures: dict[int, Error]) -> Outcome:
        """Later rows may have built on a total that does not fit, so the host has to send them again."""
        at, error = next(misfits(self.output, values))
        last = passed(len(values) + len(failures), failures)[at]
        earlier = {row: failure for row, failure in failures.items() if row < last}
        return one_for_each(self.output, values[:at], {**earlier, last: error})

    def accumulate(self, accumulators: Batch, batch: Batch, count: int, slots: bytes, sources: bytes) -> Batch:
        step, rows, empty = self.step, batch.rows, _EMPTY
        # A source counts on from the rows into the accumulators, so one list holds both.
        known = decode(self.input, batch) + decode(self.input, accumulators) + [empty] * (count - accumulators.rows)
        values: list[Any] = []
        checked = 0
        steps = zip(indices(slots), indices(sources), strict=True)
        while checked < len(slots) // 4:
            for slot, source in paced(steps, len(slots) // 4 - checked, values):
                total, record = known[rows + slot], known[source]
                if total is not empty:
                    try:
                        record = step(total, record)
                    except BaseException as error:
                        self._check(values, checked)
                        raise Refusal(Failure(checked + len(values), explain(error))) from None
                known[rows + slot] = record
                values.append(record)
            self._check(values, checked)
            checked += len(values)
            values.clear()
        return fitting(self.output, known[rows:])

    def _check(self, values: list[Any], first: int) -> None:
        """Every total must fit, and not only the last: otherwise the result would depend on where calls end."""
        for step, error in misfits(self.output, values, first):
            raise Refusal(Failure(step, error))

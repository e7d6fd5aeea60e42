"""The kinds that work on each row by itself."""

from collections.abc import Iterator
from typing import Any, ClassVar

from weir import _context
from weir._errors import DeclarationError, explain
from weir._handler import Step
from weir._kinds.function import Function, required
from weir._kinds.output import OUTPUT_ROWS, Output, in_order, outcome, paced, parent, parents_of_one_each
from weir._values.columns import complaint, rows_of
from weir._values.objects import thawer
from weir._values.scalars import pack
from weir._values.types import Type, list_of, shape, tuple_of, type_of
from weir._wire import GREATEST_TIME, LEAST_TIME, Batch, Error, FunctionKind, Kind, Outcome


class Transform(Function):
    kind: ClassVar[FunctionKind]
    input: Type
    output: Type

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "input": shape(self.input), "output": shape(self.output)}


class Map(Transform):
    kind = FunctionKind.MAP
    usage = ("record: In) -> Out", 1)

    def declare(self) -> None:
        self.input, self.output = type_of(self.main.takes[0]), type_of(self.main.result())
        self.main.prepare([self.input], self.output)

    def apply(self, batch: Batch) -> Outcome:
        return self._run(self.step, batch)

    def _run(self, step: Step, batch: Batch) -> Outcome:
        output = Output(self.output)
        add = output.add
        failures: dict[int, Error] = {}
        for record in paced(rows_of(self.input, batch), batch.rows, output):
            try:
                add(step(record))
            except BaseException as error:
                failures[len(output) + len(failures)] = explain(error)
        consumed = len(output) + len(failures)
        return outcome(output, consumed, parents_of_one_each(consumed, failures), failures)


class Key(Map):
    kind = FunctionKind.KEY
    usage = ("record: In) -> Key", 1)


class Migrate(Map):
    kind = FunctionKind.MIGRATE
    usage = ("old: Old) -> New", 1)

    def declare(self) -> None:
        if self.config:
            raise DeclarationError("a migration takes no `config`")
        super().declare()


class Partition(Map):
    kind = FunctionKind.PARTITION
    usage = ("key: Key, partitions: int) -> int", 2)

    def declare(self) -> None:
        if self.main.result() is not int or self.main.takes[1] is not int:
            raise self.main.mistake("it must take the number of partitions, and give an `int`")
        self.input, self.output = type_of(self.main.takes[0]), Type(Kind.INT32)
        self.main.prepare([self.input, None], None)

    def partition(self, batch: Batch, partitions: int) -> Outcome:
        step = self.step

        def pick(key: Any) -> Any:
            picked = step(key, partitions)
            # The host would show this as a large number.
            if isinstance(picked, int) and picked < 0:
                raise ValueError(f"it picked partition {picked}, but they run from 0 to {partitions - 1}")
            return picked

        return self._run(pick, batch)


class Filter(Transform):
    kind = FunctionKind.FILTER
    usage = ("record: In) -> bool", 1)

    def declare(self) -> None:
        if self.main.result() is not bool:
            raise self.main.mistake("it must give a `bool`")
        self.input, self.output = type_of(self.main.takes[0]), Type(Kind.BOOL)
        self.main.prepare([self.input], None)

    def apply(self, batch: Batch) -> Outcome:
        step, kept, failures = self.step, [], {}
        for row, record in enumerate(rows_of(self.input, batch)):
            try:
                if (keep := step(record)) is True:
                    kept.append(row)
                elif keep is not False:
                    failures[row] = Error(complaint(self.output, keep, self.output.root), False)
            except BaseException as error:
                failures[row] = explain(error)
        return Outcome(batch.rows, Batch(len(kept), []), pack("I", kept), in_order(failures))


class FlatMap(Transform):
    kind = FunctionKind.FLAT_MAP
    usage = ("record: In) -> Iterator[Out]", 1)

    def declare(self) -> None:
        self.input, self.output = type_of(self.main.takes[0]), required(self.main, self.main.yielded())
        self.main.prepare([self.input], self.output, gives_many=True)

    def apply(self, batch: Batch) -> Outcome:
        return self._run(self.step, rows_of(self.input, batch), batch.rows)

    def _run(self, step: Step, records: Iterator[Any], count: int) -> Outcome:
        output = Output(self.output)
        add_all, values = output.add_all, output.first
        parents, failures, row, before = [], {}, 0, 0
        for record in paced(records, count, output):
            try:
                add_all(step(record))
            except BaseException as error:
                output.truncate(before)
                failures[row] = explain(error)
            after = len(values)
            parents.append(parent(row) * (after - before))
            row, before = row + 1, after
            if after >= OUTPUT_ROWS:
                break
        return outcome(output, row, b"".join(parents), failures)


class Window(FlatMap):
    interface = "process"
    usage = ("window: weir.Window[Key], records: list[In]) -> Iterator[Out]", 2)

    def declare(self) -> None:
        self._key, records = self.main.argument_of(0, _context.Window), self.main.argument_of(1, list)
        if records is None:
            raise self.main.mistake("its list has no type of item")
        self.input, self.output = records, required(self.main, self.main.yielded())
        bound = Type(Kind.TIMESTAMP, optional=True)
        self._row = tuple_of(*[self._key] if self._key else [], bound, bound, list_of(records))
        self._thaw_key = thawer(self._key) if self._key else None
        self.main.prepare([None, list_of(records)], self.output, gives_many=True)

    def describe(self) -> dict[str, Any]:
        shapes = {"input": shape(self.input), "output": shape(self.output), "key": shape(self._key)}
        return {"is_window": True, "right": None, "side_outputs": [], "states": [], "has_timers": False, **shapes}

    def apply(self, batch: Batch) -> Outcome:
        return self._run(self._fire, rows_of(self._row, batch), batch.rows)

    def _fire(self, row: tuple[Any, ...]) -> Any:
        start, end, records = row[-3:]
        key = self._thaw_key(row[0]) if self._thaw_key else None
        return self.step(_context.Window(key, *(LEAST_TIME, GREATEST_TIME) if start is None else (start, end)), records)

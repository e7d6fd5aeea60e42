"""Sources and sinks."""

import typing
from collections.abc import Callable
from types import NoneType
from typing import Any

from weir._context import End
from weir._errors import explain
from weir._kinds.function import Function
from weir._values.columns import decode, encode, misfits, rows_of
from weir._values.objects import freezer, thawer
from weir._values.types import Type, alternatives, shape, type_of
from weir._wire import Batch, Failure, Portion, Refusal


class Source(Function):
    interface = "source"
    usage = ("position: Position | None, emit: weir.Emit[Out]) -> Position | weir.End", 2)

    def declare(self) -> None:
        position, emit = self.main.takes
        given = [it for it in alternatives(position) if it is not NoneType]
        returned = [it for it in alternatives(self.main.result()) if it is not End]
        if NoneType not in alternatives(position) or len(given) != 1:
            raise self.main.mistake("its position must be of one type, or `None` at the start")
        if returned not in (given, []):
            raise self.main.mistake("it must give a position of the type that it takes, or `weir.END`")
        if typing.get_origin(emit) is not Callable or not isinstance(emitted := typing.get_args(emit)[0], list):
            raise self.main.mistake("its second parameter must be a `weir.Emit`")
        if len(emitted) != 1:
            raise self.main.mistake("its `emit` must take one record")
        self._position, self._output = type_of(given[0]), type_of(emitted[0])
        self._thaw_position = thawer(self._position)
        self._freeze_position = freezer(self._position, self._position.root)
        self._freeze = freezer(self._output, self._output.root)
        self.main.prepare([None, None], None)

    def describe(self) -> dict[str, Any]:
        return {"output": shape(self._output), "position": shape(self._position)}

    def read(self, position: Batch) -> Portion:
        values: list[Any] = []
        freeze = self._freeze
        try:
            last = self._thaw_position(decode(self._position, position)[0]) if position.rows else None
            following = self.step(last, lambda record: values.append(freeze(record)))
            positions = [] if isinstance(following, End) else [self._freeze_position(following)]
        except BaseException as error:
            raise Refusal(explain(error)) from None
        return Portion(
            _whole(self._output, values, "what it emitted"), _whole(self._position, positions, "its position")
        )


def _whole(declared: Type, values: list[Any], what: str) -> Batch:
    records = encode(declared, values)
    if records is None:
        _, error = next(misfits(declared, values))
        raise Refusal(error._replace(message=f"in {what}, {error.message}"))
    return records


class Sink(Function):
    interface = "sink"
    usage = ("record: In) -> None", 1)

    def declare(self) -> None:
        if self.main.result() is not NoneType:
            raise self.main.mistake("it must give `None`")
        self._input = type_of(self.main.takes[0])
        self.main.prepare([self._input], None)

    def describe(self) -> dict[str, Any]:
        return {"input": shape(self._input)}

    def write(self, batch: Batch) -> list[Failure]:
        step, failures = self.step, []
        for row, record in enumerate(rows_of(self._input, batch)):
            try:
                step(record)
            except BaseException as error:
                failures.append(Failure(row, explain(error)))
        return failures

    def flush(self) -> None:
        self.hook("flush")

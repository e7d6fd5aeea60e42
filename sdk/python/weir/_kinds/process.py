"""Process functions: the loop over a call's rows and timers."""

import struct
from typing import Any

from weir._context import Context, Subtask, Timer
from weir._errors import explain
from weir._kinds.function import Function, required
from weir._kinds.output import OUTPUT_ROWS, Output, paced
from weir._members import Members, SideOutput, members_of
from weir._state import BroadcastState, Scope, State
from weir._values.columns import rows_of
from weir._values.scalars import cut, pack
from weir._values.stored import Codec
from weir._values.types import shape, type_of
from weir._wire import (
    DELETE_TIMER,
    GREATEST_TIME,
    SET_TIMER,
    Batch,
    Effects,
    Failure,
    Refusal,
    StateHost,
    StateSignature,
)

LEFT, RIGHT, EVENT_TIMER, PROCESSING_TIMER = range(4)

_EVENT = struct.Struct("<IIqq")
_CHANGE = struct.Struct("<BBII")
_TIMER_CHANGE = struct.Struct("<BBIIq")


class _Surroundings(Context[Any]):
    """Decodes the key only if it is asked for."""

    def __init__(self, scope: Scope, codec: Codec | None, cells: list[bytes], now: int) -> None:
        super().__init__(None, now)
        self._scope, self._codec, self._cells = scope, codec, cells

    @property
    def key(self) -> Any:
        if self._codec is None:
            raise LookupError("it reads no key: name the key's type, as in `weir.Context[str]`")
        if not (cell := self._cells[self._scope.slot]):
            raise LookupError("a broadcast record has no key")
        # A key's fields come without the byte that would say that it is not null.
        return self._codec.from_bytes(b"\1" + cell if self._codec.type.is_record else cell)


class _Schedule:
    """What a call's changes to timers mean for its later events."""

    def __init__(self) -> None:
        self.deleted: set[tuple[int, Timer]] = set()
        # The time of the earliest event-time timer that has been set, and the least watermark that would fire one.
        self.earliest = self.fired_by = GREATEST_TIME + 1

    def note(self, timer: Timer, is_set: bool, slot: int, cause: int, watermark: int) -> None:
        (self.deleted.discard if is_set else self.deleted.add)((slot, timer))
        if is_set and not timer.processing:
            # One that a record sets in the past waits for the next watermark, as in Flink.
            fired_by = timer.time if cause == EVENT_TIMER else max(timer.time, min(watermark + 1, GREATEST_TIME))
            self.earliest, self.fired_by = min(self.earliest, timer.time), min(self.fired_by, fired_by)


class Process(Function):
    interface = "process"
    usage = ("record: In, cx: weir.Context[Key]) -> Iterator[Out]", 2)

    def declare(self) -> None:
        self._right = self.method("on_right", *self.usage)
        self._timer = self.method("on_timer", "timer: weir.Timer, cx: weir.Context[Key]) -> Iterator[Out]", 2)
        self._members = members_of(self.target) if isinstance(self.target, type) else Members({}, {})
        self._input = type_of(self.main.takes[0])
        self._right_input = type_of(self._right.takes[0]) if self._right else None
        if self._timer:
            self._timer.argument_of(0, Timer)
        keys, outputs = set(), set()
        for handler, record in (self.main, self._input), (self._right, self._right_input), (self._timer, None):
            if handler:
                keys.add(handler.argument_of(1, Context))
                outputs.add(output := handler.yielded())
                if len(keys - {None}) > 1 or len(outputs - {None}) > 1:
                    raise handler.mistake("its methods must all have the same type of key, and yield the same type")
                handler.prepare([record, None], output, gives_many=True)
        key = next(filter(None, keys), None)
        self._key = Codec(key, "key") if key else None
        self._output = required(self.main, next(filter(None, outputs), None))

    def describe(self) -> dict[str, Any]:
        states = [
            StateSignature(name, state.kind, [field for codec in codecs for field in codec.type.fields()])
            for name, (state, codecs) in self._members.states.items()
        ]
        return {
            "is_window": False,
            "input": shape(self._input),
            "right": shape(self._right_input) if self._right_input else None,
            "key": shape(self._key.type if self._key else None),
            "output": shape(self._output),
            "side_outputs": [(name, shape(side.type)) for name, side in self._members.sides.items()],
            "states": states,
            "has_timers": self._timer is not None,
        }

    def open(self, config: Batch, subtask: Subtask) -> None:
        super().open(config, subtask)
        on_right, on_timer = (it.step(self.instance, None) if it else None for it in (self._right, self._timer))
        self._steps: list[Any] = [self.step, on_right, on_timer, on_timer]
        self._scope: Scope = self.instance._weir_scope if self.instance is not None else Scope()
        self._states: list[State] = [getattr(self.instance, name) for name in self._members.states]
        self._sides: list[SideOutput[Any]] = [getattr(self.instance, name) for name in self._members.sides]

    def run(self, host: StateHost, event_bytes: bytes, keys: Batch, batch: Batch, now: int) -> Effects:
        scope, steps, schedule = self._scope, self._steps, _Schedule()
        events = list(_EVENT.iter_unpack(event_bytes))
        cx = self._begin(host, keys, now)
        # A call's rows are all of one input.
        cause = next((event[1] for event in events if event[1] <= RIGHT), None)
        declared = self._right_input if cause == RIGHT else self._input if cause == LEFT else None
        records = rows_of(declared, batch) if declared else iter(())
        outputs = self._new_outputs()
        main, parents = outputs[0]
        changes: list[bytes] = []
        # By slot, the time and the number of the latest event that changed its state.
        latest: dict[int, tuple[int, int]] = {}
        at, shared_change = 0, None

        for slot, cause, time, watermark in paced(events, len(events), *(output for output, _ in outputs)):
            is_overtaken = schedule.fired_by <= watermark and (cause != EVENT_TIMER or schedule.earliest < time)
            if is_overtaken or len(parents) >= OUTPUT_ROWS:
                break
            scope.event, scope.slot, scope.is_right = at, slot, cause == RIGHT
            cx._time, cx.watermark = time, watermark
            subject = next(records) if cause <= RIGHT else Timer(time, cause == PROCESSING_TIMER)
            try:
                if cause <= RIGHT or (slot, subject) not in schedule.deleted:
                    main.add_all(steps[cause](subject, cx))
                if cx._edits and not self._timer:
                    raise RuntimeError("it uses a timer, but has no `on_timer`")
            except BaseException as error:
                raise Refusal(Failure(at, explain(error))) from None
            parents += [at] * (len(main.first) - len(parents))
            if scope.has_changed:
                scope.has_changed = False
                change = watermark + 1 if cause == PROCESSING_TIMER else time, at
                latest[slot] = max(change, latest.get(slot, change))
            if scope.shared_has_changed:
                scope.shared_has_changed, shared_change = False, at
            if cx._edits:
                for timer, is_set in cx._edits:
                    schedule.note(timer, is_set, slot, cause, watermark)
                    edit = SET_TIMER if is_set else DELETE_TIMER
                    changes.append(_TIMER_CHANGE.pack(edit, timer.processing, at, 8, timer.time))
                cx._edits.clear()
            at += 1

        for slot, (_, event) in latest.items():
            self._add_changes(changes, slot, event, shared=False)
        if shared_change is not None:
            self._add_changes(changes, 0, shared_change, shared=True)
        return Effects(at, [_finish(*it) for it in outputs], b"".join(changes))

    def _begin(self, host: StateHost, keys: Batch, now: int) -> _Surroundings:
        """Forgets the last call, which may have failed halfway."""
        scope, columns = self._scope, [cut(column.values, column.offsets) for column in keys.columns]
        scope.host, scope.has_changed, scope.shared_has_changed = host, False, False
        cx = _Surroundings(scope, self._key, columns.pop(0) if self._key else [], now)
        for state, cells in zip(self._states, columns, strict=True):
            state._load(cells)
        return cx

    def _new_outputs(self) -> list[tuple[Output, list[int]]]:
        """The main output and each side output, with the events that their records stem from."""
        return [(Output(self._output), []), *(side._start() for side in self._sides)]

    def _add_changes(self, changes: list[bytes], slot: int, event: int, *, shared: bool) -> None:
        for index, state in enumerate(self._states):
            if (state.kind is BroadcastState.kind) == shared:
                for edit, data in state._edits(slot):
                    changes += _CHANGE.pack(edit, index, event, len(data)), data


def _finish(output: Output, parents: list[int]) -> tuple[Batch, bytes]:
    records = output.batch()
    if records is None:
        at, error = output.first_misfit()
        raise Refusal(Failure(parents[at], error))
    return records, pack("I", parents)

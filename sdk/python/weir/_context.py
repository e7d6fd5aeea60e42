"""What a function gets beside its record. Times are milliseconds since 1970, in UTC."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Final, Generic, NamedTuple, TypeAlias, TypeVar

from weir._wire import GREATEST_TIME, LEAST_TIME

K = TypeVar("K")
T = TypeVar("T")

Emit: TypeAlias = Callable[[T], None]


class End(Enum):
    """The type of `END`, which a source gives in place of a position once it has ended."""

    END = 0


END: Final = End.END


@dataclass(frozen=True)
class Subtask:
    """Which of a step's parallel instances this is, from 0."""

    index: int
    count: int


@dataclass
class Window(Generic[K]):
    """The window that has fired, from `start` up to `end`. A count window spans all time."""

    key: K
    start: int
    end: int


class Timer(NamedTuple):
    """It fires when the watermark reaches its time or, if `processing`, when the clock does."""

    time: int
    processing: bool = False


class Context(Generic[K]):
    """The surroundings of one call of a process function. `Context[None]` reads no key.

    A test makes its own, with event time and the clock at `time`, and no watermark yet.
    """

    def __init__(self, key: K, time: int = 0) -> None:
        self._key, self._time = key, time
        # The timers that have been set, or else deleted, in order.
        self._edits: list[tuple[Timer, bool]] = []
        self.watermark = LEAST_TIME
        self.now = time

    @property
    def key(self) -> K:
        return self._key

    @property
    def time(self) -> int | None:
        """The current record's event time, if its stream has any, or the current timer's time."""
        return None if self._time == LEAST_TIME else self._time

    @property
    def input_has_ended(self) -> bool:
        """Every event-time timer is then due, so one that always sets the next must stop."""
        return self.watermark == GREATEST_TIME

    def set_timer(self, time: int, *, processing: bool = False) -> None:
        """Sets a timer for the current key. The class needs an `on_timer`."""
        self._edits.append((_timer(time, processing), True))

    def delete_timer(self, time: int, *, processing: bool = False) -> None:
        """Deletes a timer of the current key, if it is set."""
        self._edits.append((_timer(time, processing), False))

    @property
    def timers(self) -> list[Timer]:
        """The timers that have been set through this context and not deleted, for a test to look at."""
        return sorted(timer for timer, is_set in dict(self._edits).items() if is_set)


def _timer(time: int, processing: bool) -> Timer:
    if not LEAST_TIME <= (time := operator.index(time)) <= GREATEST_TIME:
        raise ValueError(f"a timer's time must fit int64, and {time} does not")
    return Timer(time, bool(processing))

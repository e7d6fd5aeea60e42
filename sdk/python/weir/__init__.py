"""Weir's Python SDK: functions of one record, which `weir build` makes into a module."""

from weir._context import END, Context, Emit, End, Subtask, Timer, Window
from weir._decorators import Decorator as _Decorator
from weir._errors import TemporaryError
from weir._kinds import connectors as _connectors
from weir._kinds import transform as _transform
from weir._kinds.process import Process as _Process
from weir._kinds.reduce import Reduce as _Reduce
from weir._members import SideOutput
from weir._state import BroadcastState, ListState, MapState, ValueState
from weir._values.types import Int32, Json, Name, Timestamp

map = _Decorator(_transform.Map)
"""`def f(record: In) -> Out`"""

filter = _Decorator(_transform.Filter)
"""`def f(record: In) -> bool`"""

flat_map = _Decorator(_transform.FlatMap)
"""`def f(record: In) -> Iterator[Out]`"""

key = _Decorator(_transform.Key)
"""`def f(record: In) -> Key`"""

reduce = _Decorator(_Reduce)
"""`def f(total: T, next: T) -> T`"""

partition = _Decorator(_transform.Partition)
"""`def f(key: Key, partitions: int) -> int`"""

process = _Decorator(_Process)
"""A class with `def __call__(self, record: In, cx: Context[Key]) -> Iterator[Out]`, whose attributes are its state."""

window = _Decorator(_transform.Window)
"""`def f(window: Window[Key], records: list[In]) -> Iterator[Out]`"""

migrate = _Decorator(_transform.Migrate)
"""`def f(old: Old) -> New`"""

source = _Decorator(_connectors.Source)
"""`def f(position: Position | None, emit: Emit[Out]) -> Position | End`"""

sink = _Decorator(_connectors.Sink)
"""`def f(record: In) -> None`"""

__all__ = [
    "END", "BroadcastState", "Context", "Emit", "End", "Int32", "Json", "ListState", "MapState", "Name", "SideOutput",
    "Subtask", "TemporaryError", "Timer", "Timestamp", "ValueState", "Window", "filter", "flat_map", "key", "map",
    "migrate", "partition", "process", "reduce", "sink", "source", "window",
]  # fmt: skip

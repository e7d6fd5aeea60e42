"""Calls functions through their columns, as the host does."""

from collections.abc import Sequence
from typing import Any

from weir import Subtask, _decorators
from weir._values.columns import decode, encode
from weir._values.scalars import indices
from weir._values.types import Type
from weir._wire import Batch, Outcome


def declared(target: Any) -> Any:
    """What the build makes of a decorated function or class."""
    (function,) = _decorators.functions([it for it in _decorators.declarations if it.target is target]).values()
    return function


def opened(target: Any, *config: Any) -> Any:
    function = declared(target)
    function.open(batch(function.config.type, [config]) if config else Batch(1, []), Subtask(1, 3))
    return function


def batch(of: Type, values: Sequence[Any]) -> Batch:
    records = encode(of, values)
    assert records is not None
    return records


def results(of: Type, outcome: Outcome) -> tuple[list[tuple[int, Any]], dict[int, str]]:
    """The outputs with their rows, and the messages by row."""
    values = decode(of, outcome.records)
    rows = indices(outcome.parents) or range(len(values))
    return list(zip(rows, values, strict=True)), {row: error.message for row, error in outcome.failures}


def apply(target: Any, values: Sequence[Any], *config: Any) -> tuple[list[tuple[int, Any]], dict[int, str]]:
    function = opened(target, *config)
    outcome = function.apply(batch(function.input, values))
    assert outcome.consumed == len(values)
    return results(function.output, outcome)

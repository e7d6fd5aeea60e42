"""The SDK's exceptions, and how any exception is worded for the host."""

import inspect
import linecache
import os
import sys
import traceback
from collections.abc import Callable

from weir._wire import Error

# The file name of the code that the SDK writes.
GENERATED = "<weir>"

_HIDDEN = (os.path.dirname(__file__) + os.sep, GENERATED, "<frozen importlib")

# A longer trace keeps so many frames at each end, since the host cuts a long message short.
_FRAMES_AT_AN_END = 5
_MOST_CAUSES = 3


class TemporaryError(Exception):
    """The fault lies outside the record, such as in a service that is down. The job restarts, and tries it again."""


class DeclarationError(Exception):
    """A mistake in a function's parameters or types, which ends the build."""

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.message, self.remedy = message, remedy
        self.place = self.function = self.field = ""

    def __str__(self) -> str:
        message = f"in the field `{self.field}`, {self.message}" if self.field else self.message
        lines = [f"{self.place}: in `{self.function}`: {message}" if self.function else message]
        return "\n".join([*lines, f"help: {self.remedy}"] if self.remedy else lines)


def explain(error: BaseException) -> Error:
    """Python's own message and trace, without the SDK's frames. The message comes first."""
    chain = [error]
    while (cause := _cause(chain[-1])) is not None and len(chain) <= _MOST_CAUSES:
        chain.append(cause)
    message = "\ncaused by ".join("\n".join([_headline(it), *_frames(it)]) for it in chain)
    return Error(message.encode(errors="backslashreplace").decode(), isinstance(error, TemporaryError))


def shown_path(path: str) -> str:
    """A source file's path from where it was imported."""
    roots = [root.rstrip(os.sep) + os.sep for root in sys.path if root]
    return min((path.removeprefix(root) for root in roots), key=len, default=path)


def _cause(error: BaseException) -> BaseException | None:
    return error.__cause__ if error.__suppress_context__ else error.__context__


def _headline(error: BaseException) -> str:
    kind = type(error)
    if isinstance(error, SyntaxError) and error.filename:
        place = _frame(error.filename, error.lineno or 0, "", error.text or "")
        return f"{kind.__name__}: {error.msg}\n{place}"
    try:
        text = "\n".join([str(error), *getattr(error, "__notes__", ())])
    except Exception:
        text = "(its message cannot be shown)"
    return f"{kind.__name__}: {text}" if text else kind.__name__


def _frames(error: BaseException) -> list[str]:
    frames = [it for it in traceback.walk_tb(error.__traceback__) if not it[0].f_code.co_filename.startswith(_HIDDEN)]
    left_out = max(0, len(frames) - 2 * _FRAMES_AT_AN_END)
    del frames[_FRAMES_AT_AN_END : _FRAMES_AT_AN_END + left_out]
    lines = []
    for frame, line in frames:
        path = frame.f_code.co_filename
        lines.append(_frame(path, line, f", in {frame.f_code.co_name}", linecache.getline(path, line, frame.f_globals)))
    if left_out:
        lines.insert(_FRAMES_AT_AN_END, f"  [{left_out} more calls]")
    return lines


def placed(error: Error, function: Callable[..., object]) -> Error:
    """An error with no trace, such as a result that does not fit, gets the place of its function."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or '\n  File "' in error.message:
        return error
    place = _frame(code.co_filename, code.co_firstlineno, f", in {code.co_name}", "")
    return error._replace(message=f"{error.message}\n{place}")


def _frame(path: str, line: int, function: str, source: str) -> str:
    return f'  File "{shown_path(path)}", line {line}{function}\n    {source.strip()}'.rstrip()

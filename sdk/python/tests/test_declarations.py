"""Mistakes that end the build."""

from typing import Any

import pytest

import weir
from weir import _decorators
from weir._errors import DeclarationError

PRELUDE = """
from collections.abc import Iterator
from dataclasses import dataclass, field
import weir
"""


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "declares no function"),
        ("@weir.map\ndef f(x) -> int: ...", "functions.py:5: in `f`: the parameter `x` has no type hint"),
        ("@weir.map\ndef f(x: int): ...", "its result has no type hint"),
        ("@weir.map\ndef f(x: int, y: int) -> int: ...", "help: declare it as `def f(record: In) -> Out`"),
        ("@weir.map\ndef f(x: int) -> int: yield", "must not `yield`"),
        ("@weir.map\nasync def f(x: int) -> int: ...", "it is `async`"),
        ("@weir.map\ndef f(x: int | str) -> int: ...", "`int | str` is not a type that Weir knows"),
        ("@weir.map\ndef f(x: 'Lost') -> int: ...", "name 'Lost' is not defined"),
        ("@weir.map\ndef f(x: int, config: int) -> int: ...", "`config` must be a dataclass"),
        ("@dataclass\nclass R:\n a: dict\n@weir.map\ndef f(x: R) -> int: ...", "in the field `R.a`, `dict` is not"),
        ("@dataclass\nclass R:\n a = 1\n@weir.map\ndef f(x: R) -> int: ...", "`R` has no fields"),
        ("@dataclass\nclass R:\n a: int = field(init=False)\n@weir.key\ndef f(x: R) -> int: ...", "cannot be made"),
        ("@dataclass\nclass R:\n a: int\nR.__annotations__['a'] = R\n@weir.key\ndef f(x: R) -> R: ...", "own type"),
        ("@weir.map\ndef f(x: int) -> int: ...\nweir.key(f)", "another function has that name"),
        ("@weir.filter\ndef f(x: int) -> int: ...", "must give a `bool`"),
        ("@weir.flat_map\ndef f(x: int) -> int: yield", "must say what it yields"),
        ("@weir.reduce\ndef f(a: int, b: str) -> int: ...", "must have the same type"),
        ("@weir.source\ndef f(p: int, emit: weir.Emit[int]) -> int: ...", "`None` at the start"),
        ("@weir.source\ndef f(p: int | None, emit: weir.Emit[int]) -> int | None: ...", "or `weir.END`"),
        ("@weir.window\ndef f(w: int, r: list[int]) -> list[int]: ...", "parameter 1 must be a `Window`"),
        ("@weir.sink\nclass HTTPLog: ...", "in `http_log`: the class has no `__call__`"),
        ("@weir.sink\nclass S:\n def __init__(self, config): ...", "`__init__` must need no arguments"),
        ("@weir.sink\nclass S:\n def open(self, settings): ...", "its `open` takes `settings`"),
        (
            "@weir.process\nclass P:\n n: weir.ValueState\n def __call__(s, x: int, c: weir.Context) -> list[int]: ...",
            "in the field `P.n`, `ValueState` lacks the types",
        ),
        (
            "@weir.process\nclass P:\n n = weir.ListState[int]\n def __call__(s, x: int, c: weir.Context) -> None: ...",
            "`n: weir.ListState[...]`",
        ),
    ],
)
def test_a_mistake_is_explained(source: str, message: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_decorators, "declarations", [])
    names: dict[str, Any] = {"__name__": __name__}
    exec(compile(PRELUDE + source, "functions.py", "exec"), names)  # noqa: S102
    with pytest.raises(DeclarationError) as raised:
        _decorators.functions(_decorators.declarations)
    assert message in str(raised.value)


def test_a_function_may_have_another_name_in_the_job() -> None:
    @weir.map(name="twice")
    def double(number: int) -> int:
        return 2 * number

    assert list(_decorators.functions(_decorators.declarations[-1:])) == ["twice"]
    assert double(2) == 4

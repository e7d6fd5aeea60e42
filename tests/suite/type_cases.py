"""Every type crosses into a function and back unchanged."""

import base64
import random
from collections.abc import Iterator
from typing import Any

from harness import GREATEST, LEAST, Job, Record, Weir, timestamp

PLACE = {"city": "string", "zip": "int32"}
WHOLE: Record = {
    "flag": "bool",
    "small": "int32",
    "big": "int64",
    "ratio": "float64",
    "text": "string",
    "data": "bytes",
    "at": "timestamp",
    "doc": "json",
    "tags": ["string"],
    "grid": [["int64"]],
    "place": PLACE,
    "stops": [PLACE],
}

TEXTS = [
    *("", "plain", " padded ", 'a "quote" and a \\', "two\nlines\r\n", "\0", "a\0b", "\x7f\x80\xff"),
    *("façade", "e\u0301", "日本語", "\U0001f30a", "a\U0010ffffb", "\ufeffmarked", "\ufeff", "\ufffd\uffff", "\u2028"),
]

# Hard values of each type, as Weir writes them in JSON. The first is the emptiest.
SAMPLES: dict[str, list[Any]] = {
    "bool": [False, True],
    "int32": [0, 1, -1, 2**31 - 1, -(2**31)],
    "int64": [0, 1, -1, 2**31, 2**32, -(2**32) - 1, 2**53 + 1, -(2**53) - 1, GREATEST, LEAST],
    "float64": [
        *(0.0, -0.0, 1.0, 0.1, -2.5, 5e-324, 2.2250738585072014e-308, 1.7976931348623157e308),
        *("NaN", "Infinity", "-Infinity"),
    ],
    "string": TEXTS,
    "bytes": [base64.b64encode(data).decode() for data in (b"", b"\0", b"\xff\xfe", b"\xc3", bytes(range(256)))],
    # Most languages' own type for an instant spans the years 1 to 9999.
    "timestamp": [
        timestamp(at) for at in (0, 1, -1, -999, 1_772_355_600_123, -62_135_596_800_000, 253_402_000_000_999)
    ],
    "json": [
        {},
        [],
        False,
        0,
        -1.5,
        "",
        "é\0\U0001f30a",
        [None, [1, {"a": None}]],
        {"b": {"": [True]}, "a": 2**64 + 1},
    ],
}


def sample(kind: object, chance: random.Random, nulls: float) -> Any:
    """A value of a type. At every depth, `nulls` is the chance of a null."""
    if chance.random() < nulls:
        return None
    if isinstance(kind, list):
        return [sample(kind[0], chance, nulls) for _ in range(chance.choice([0, 0, 1, 2, 3, 9]))]
    if isinstance(kind, dict):
        return {name: sample(inner, chance, 0.3 if name == "zip" else nulls) for name, inner in kind.items()}
    return chance.choice(SAMPLES[str(kind)])


def emptiest(kind: object) -> Any:
    if isinstance(kind, dict):
        return {name: emptiest(inner) for name, inner in kind.items()}
    return [] if isinstance(kind, list) else SAMPLES[str(kind)][0]


EMPTY: Record = emptiest(WHOLE)


def each_sample() -> Iterator[Record]:
    for name, kind in WHOLE.items():
        for value in SAMPLES[kind] if isinstance(kind, str) else []:
            yield {**EMPTY, name: value}


def each_null() -> Iterator[Record]:
    """Records with one null, in each place where a Whole allows none."""
    yield from ({**EMPTY, name: None} for name in WHOLE)
    nameless = {"city": None, "zip": 1}
    inner = [("tags", [None]), ("grid", [None]), ("grid", [[None]]), ("stops", [None]), ("stops", [nameless])]
    yield from ({**EMPTY, name: value} for name, value in [*inner, ("place", nameless)])


def every_type(weir: Weir) -> None:
    chance, job = random.Random(1), Job()
    whole = [*each_sample(), *(sample(WHOLE, chance, 0) for _ in range(200))]
    sparse = [*each_null(), *filter(None, (sample(WHOLE, chance, 0.25) for _ in range(300))), *whole[:100]]
    inputs = {
        "whole": ("m.echo", whole),
        "sparse": ("m.echo_sparse", sparse),
        # In these batches, whole columns have no bytes or no rows.
        "empty": ("m.echo", [EMPTY] * 3),
        "null": ("m.echo_sparse", [dict.fromkeys(WHOLE)] * 9),
        "marked": ("m.echo", [{**EMPTY, "text": "\ufeffa", "tags": ["\ufeff", "\ufeffb"]}] * 2),
    }
    for name, (function, records) in inputs.items():
        job.step(name, job.source(records, WHOLE), map=function)
    job.step("required", job.source([EMPTY, *each_null(), EMPTY], WHOLE), ["errors"], map="m.echo")

    run = weir.run(job)
    for name, (_, records) in inputs.items():
        run.gave(name, records)
    run.gave("required", [EMPTY] * 2)
    run.rejected("required", ["null" for _ in each_null()])


def large_values(weir: Weir) -> None:
    chance, job = random.Random(2), Job()
    large = {
        "text": "aé日\U0001f30a" * 110_000,
        "data": base64.b64encode(chance.randbytes(1_100_000)).decode(),
        "doc": {"numbers": list(range(10_000))},
        "tags": [str(number) for number in range(70_000)],
        "grid": [[], [GREATEST - number for number in range(10_000)], []],
    }
    records = [record for name, value in large.items() for record in ({**EMPTY, name: value}, EMPTY)]
    job.step("large", job.source(records, WHOLE), map="m.echo")
    weir.run(job).gave("large", records)


CASES = [every_type, large_values]

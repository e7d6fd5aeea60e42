"""Values as columns and as state, and those that do not fit their types."""

import struct
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate
from typing import Annotated, Any, NamedTuple

import pytest
from driving import batch

import weir
from weir._values.columns import decode, misfits
from weir._values.objects import Misfit
from weir._values.scalars import indices, offsets_of
from weir._values.stored import Codec
from weir._values.types import shape, type_of
from weir._wire import Column, Kind


class Place(NamedTuple):
    city: str
    doc: weir.Json


@dataclass(kw_only=True)
class Trip:
    id: Annotated[int, weir.Name("Trip ID")]
    stops: list[Place | None]
    pair: tuple[bool, float] | None


TRIPS = [
    Trip(id=-(2**63), stops=[Place("Køge 🌊", "[1]"), None], pair=None),
    Trip(id=2**63 - 1, stops=[], pair=(True, -0.5)),
]


def test_nested_records_come_back_from_columns_and_from_state() -> None:
    codec = Codec(type_of(Trip), "trip")
    frozen = [codec.freeze(trip) for trip in TRIPS]
    assert [codec.thaw(it) for it in decode(codec.type, batch(codec.type, frozen))] == TRIPS
    assert [codec.from_bytes(codec.to_bytes(trip)) for trip in TRIPS] == TRIPS


def test_columns_and_state_are_laid_out_as_the_contract_says() -> None:
    declared = type_of(list[str | None])
    assert batch(declared, [["é", None], ["ab"]]).columns == [
        Column(b"", struct.pack("<3I", 0, 2, 3), b""),
        Column(b"\x05", struct.pack("<4I", 0, 2, 2, 4), "éab".encode()),
    ]
    assert Codec(declared, "").to_bytes(["a", None]) == b"\1\2\0\0\0" + b"\1\1\0\0\0a" + b"\0"
    assert Codec(type_of(weir.Int32), "").to_bytes(-1) == b"\1" + b"\xff" * 8


def test_a_shape_has_the_names_and_kinds_of_the_job() -> None:
    fields = [(it.name, it.kind, it.optional) for it in shape(type_of(Trip)).fields]
    assert fields[:3] == [("Trip ID", Kind.INT64, False), ("stops", Kind.LIST, False), ("item", Kind.STRUCT, True)]
    assert shape(type_of(weir.Timestamp | None)) == (True, [("value", Kind.TIMESTAMP, True, 0)])


@pytest.mark.parametrize("lengths", [[], [0], [0, 0, 1], [255] * 70_000, [3, 256, 0], list(range(256))])
def test_offsets_are_the_running_sums_of_lengths(lengths: list[int]) -> None:
    offsets = offsets_of([range(length) for length in lengths], sum(lengths))
    assert indices(offsets) == list(accumulate(lengths, initial=0))


@pytest.mark.parametrize(
    ("hint", "good", "bad"),
    [
        (int, 2**63 - 1, [2**63, -(2**63) - 1, 10**5000, 1.0, "1", None]),
        (weir.Int32, -(2**31), [2**31, -(2**31) - 1]),
        (float, 2**53, [2**53 + 1, 10**400, Decimal("0.1"), "1", None]),
        (bool, True, [1, "yes", None]),
        (str, "é", ["\ud800", b"x", 1, None]),
        (bytes, b"x", ["x", bytearray(b"x"), [1]]),
        (weir.Json, "1" * 5000, ["", "{", "NaN", "1 2", {"a": 1}]),
    ],
    ids=lambda _: "",
)
def test_a_scalar_that_does_not_fit_is_found_in_a_column_and_refused_as_state(
    hint: Any, good: Any, bad: list[Any]
) -> None:
    codec = Codec(type_of(hint), "total")
    found = dict(misfits(codec.type, [good, *bad, good]))
    assert list(found) == list(range(1, len(bad) + 1))
    assert all(error.message.startswith("the field `value` must be") for error in found.values())
    assert codec.from_bytes(codec.to_bytes(good)) == good
    for value in bad:
        with pytest.raises(Misfit, match="the field `total` must be"):
            codec.to_bytes(value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"id": None}, "the field `Trip ID` must be an int that fits int64, not None"),
        ({"stops": "ab"}, "the field `stops` must be a list, not 'ab'"),
        ({"stops": [3]}, "the field `stops[]` must be a `Place`, not 3"),
        ({"stops": [None, Place("a", "{")]}, "the field `stops[].doc` must be a str of JSON, not '{'"),
        ({"pair": (True,)}, "the field `pair` must be a tuple of 2, not (True,)"),
    ],
)
def test_a_misfit_is_named_by_its_path(changes: dict[str, Any], message: str) -> None:
    with pytest.raises(Misfit) as raised:
        Codec(type_of(Trip), "").to_bytes(Trip(**{**vars(TRIPS[0]), **changes}))
    assert str(raised.value) == message

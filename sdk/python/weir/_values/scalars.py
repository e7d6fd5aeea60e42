"""A whole column of scalars at a time, with the loops left to the interpreter's C code.

Encoding is also the check that a value fits its type: it raises on one that does not.
"""

import json
import struct
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from weir._wire import Column, Kind

_DIGITS = bytes.maketrans(b"\0\1", b"01")


def pack(code: str, numbers: Sequence[Any]) -> bytes:
    # WebAssembly's own order is the contract's, and `struct` is quickest in it.
    return struct.Struct(f"{len(numbers)}{code}").pack(*numbers)


def indices(buffer: bytes) -> list[int]:
    return memoryview(buffer).cast("I").tolist()


def offsets_of(values: Sequence[Any], total: int) -> bytes:
    """The running sums of their lengths, which come to `total`."""
    lengths = [len(value) for value in values]
    digits = bytearray(4 * len(lengths) + 4)
    try:
        digits[4::4] = bytes(lengths)
    except ValueError:
        return pack("i", list(accumulate(lengths, initial=0)))
    # One long division makes no object for each sum. Read as numbers in base B = 2^32, with n digits,
    # sums * (B - 1) = total * B^n - lengths. And B - 1 is 0xFFFF * 0x10001, by which Python divides faster.
    sums = ((total << 8 * len(digits)) - int.from_bytes(digits, "little")) // 0xFFFF // 0x10001
    return sums.to_bytes(len(digits), "little")


def cut(whole: Any, offsets: bytes) -> list[Any]:
    return [whole[start:end] for start, end in pairwise(indices(offsets))]


def to_bitmap(flags: Sequence[bool]) -> bytes:
    return int(bytes(flags).translate(_DIGITS)[::-1] or b"0", 2).to_bytes((len(flags) + 7) // 8, "little")


def from_bitmap(bitmap: bytes, rows: int) -> list[bool]:
    digits = f"{int.from_bytes(bitmap, 'little'):0{rows}b}"[::-1]
    return [digit == "1" for digit in digits[:rows]]


class Scalar(NamedTuple):
    # Follows "must be".
    wanted: str
    # Takes the place of a null.
    blank: Any
    # Gives the offsets and the values.
    encode: Callable[[Sequence[Any]], tuple[bytes, bytes]]
    decode: Callable[[Column, int], list[Any]]


def _require(values: Sequence[Any], cls: type) -> None:
    if not all(issubclass(it, cls) for it in set(map(type, values))):
        raise TypeError


def _encode_bools(values: Sequence[Any]) -> tuple[bytes, bytes]:
    _require(values, bool)
    return b"", to_bitmap(values)


def _encode_floats(values: Sequence[Any]) -> tuple[bytes, bytes]:
    # `struct` alone would round a large int or a Decimal.
    if set(map(type, values)) - {float}:
        _require([value for value in values if not (isinstance(value, int) and float(value) == value)], float)
    return b"", pack("d", values)


def _encode_bytes(values: Sequence[Any]) -> tuple[bytes, bytes]:
    _require(values, bytes)
    data = b"".join(values)
    return offsets_of(values, len(data)), data


def _encode_text(values: Sequence[Any]) -> tuple[bytes, bytes]:
    text = "".join(values)
    data = text.encode()
    return offsets_of(values if text.isascii() else [value.encode() for value in values], len(data)), data


def _decode_text(column: Column, _rows: int) -> list[Any]:
    if column.values.isascii():
        return cut(column.values.decode(), column.offsets)
    return [piece.decode() for piece in cut(column.values, column.offsets)]


def _refuse(constant: str) -> None:
    raise ValueError(constant)


# It takes no NaN, and numbers of any length, as the host does.
_JSON = json.JSONDecoder(parse_constant=_refuse, parse_int=len, parse_float=len)


def _encode_json(values: Sequence[Any]) -> tuple[bytes, bytes]:
    encoded = _encode_text(values)
    for value in values:
        _JSON.decode(value)
    return encoded


def _decoder(code: Any) -> Callable[[Column, int], list[Any]]:
    return lambda column, _: memoryview(column.values).cast(code).tolist()


def _integers(wanted: str, code: str) -> Scalar:
    return Scalar(wanted, 0, lambda values: (b"", pack(code, values)), _decoder(code))


SCALARS = {
    Kind.BOOL: Scalar("a bool", False, _encode_bools, lambda column, rows: from_bitmap(column.values, rows)),
    Kind.INT32: _integers("an int that fits int32", "i"),
    Kind.INT64: _integers("an int that fits int64", "q"),
    Kind.TIMESTAMP: _integers("an int of milliseconds that fits int64", "q"),
    Kind.FLOAT64: Scalar("a float", 0.0, _encode_floats, _decoder("d")),
    Kind.STRING: Scalar("a str that UTF-8 can encode", "", _encode_text, _decode_text),
    Kind.JSON: Scalar("a str of JSON", "null", _encode_json, _decode_text),
    Kind.BYTES: Scalar("bytes", b"", _encode_bytes, lambda column, _: cut(column.values, column.offsets)),
}

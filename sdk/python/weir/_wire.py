"""The records of `wit/functions.wit`. The bindings go by attribute names, so these pass for their own."""

from enum import Enum
from typing import NamedTuple, Protocol

Kind = Enum("Kind", "BOOL INT32 INT64 FLOAT64 STRING BYTES TIMESTAMP JSON LIST STRUCT", start=0)
FunctionKind = Enum("FunctionKind", "MAP FILTER FLAT_MAP KEY REDUCE PARTITION MIGRATE", start=0)
StateKind = Enum("StateKind", "VALUE LIST MAP BROADCAST", start=0)

# The edits among a process function's changes.
CLEAR, PUT, REMOVE, SET_TIMER, DELETE_TIMER = range(5)

LEAST_TIME, GREATEST_TIME = -(2**63), 2**63 - 1


class Field(NamedTuple):
    name: str
    kind: Kind
    optional: bool
    children: int


class Shape(NamedTuple):
    bare: bool
    fields: list[Field]


class Column(NamedTuple):
    validity: bytes
    offsets: bytes
    values: bytes


class Batch(NamedTuple):
    rows: int
    columns: list[Column]


class Error(NamedTuple):
    message: str
    temporary: bool


class Failure(NamedTuple):
    row: int
    error: Error


class Outcome(NamedTuple):
    consumed: int
    records: Batch
    parents: bytes
    failures: list[Failure]


class Effects(NamedTuple):
    consumed: int
    outputs: list[tuple[Batch, bytes]]
    changes: bytes


class Portion(NamedTuple):
    records: Batch
    position: Batch


class StateSignature(NamedTuple):
    name: str
    kind: StateKind
    types: list[Field]


class Refusal(Exception):
    """The error case of a call's `result`."""

    def __init__(self, cause: Error | Failure) -> None:
        self.cause = cause


class StateHost(Protocol):
    def read(self, state: int, slot: int) -> bytes: ...

    def look_up(self, state: int, slot: int, key: bytes) -> bytes: ...

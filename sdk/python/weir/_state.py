"""A process function's state. The host owns it; these types hold what one call has read and changed.

Values go in and come out as copies, so changing an object never changes the state.
"""

from collections.abc import Iterable, Iterator, MutableMapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar, overload

from weir._values.stored import Codec
from weir._wire import CLEAR, PUT, REMOVE, StateHost, StateKind

K = TypeVar("K")
T = TypeVar("T")
D = TypeVar("D")


class Scope:
    """The current event, which a function's states and side outputs share. In a test it stays at one key."""

    host: StateHost

    def __init__(self) -> None:
        self.event = self.slot = 0
        self.is_right = True
        self.has_changed = self.shared_has_changed = False


class State:
    kind: ClassVar[StateKind]

    def __init__(self, scope: Scope, index: int, codecs: list[Codec]) -> None:
        self._scope, self._index, self._keys, self._values = scope, index, codecs[0], codecs[-1]
        self._load([b""])

    def _load(self, cells: list[bytes]) -> None:
        """Starts a call, with what the host has sent for each slot."""
        self._cells = cells
        # What the call has fetched or changed, by slot.
        self._held: dict[int, Any] = {}

    def _edits(self, slot: int) -> Iterator[tuple[int, bytes]]:
        raise NotImplementedError


class ValueState(State, Generic[T]):
    """A value for each key, or none. All of it enters the sandbox with each batch that has the key."""

    kind = StateKind.VALUE

    @overload
    def get(self) -> T | None: ...
    @overload
    def get(self, default: D) -> T | D: ...
    def get(self, default: Any = None) -> Any:
        cell = self._cells[self._scope.slot]
        return self._values.from_bytes(cell) if cell else default

    def set(self, value: T) -> None:
        self._put(self._values.to_bytes(value))

    def clear(self) -> None:
        if self._cells[self._scope.slot]:
            self._put(b"")

    def _put(self, cell: bytes) -> None:
        scope = self._scope
        self._cells[scope.slot] = self._held[scope.slot] = cell
        scope.has_changed = True

    def _edits(self, slot: int) -> Iterator[tuple[int, bytes]]:
        if (cell := self._held.get(slot)) is not None:
            yield PUT if cell else CLEAR, cell


@dataclass
class _Items:
    has_unfetched: bool
    is_cleared: bool = False
    frozen: list[Any] = field(default_factory=list)
    added: list[bytes] = field(default_factory=list)


class ListState(State, Generic[T]):
    """A list for each key. Appending, and asking whether it is empty, cost the same however long it is."""

    kind = StateKind.LIST

    def append(self, item: T) -> None:
        frozen, items = self._values.freeze(item), self._items()
        items.added.append(self._values.write(frozen))
        items.frozen.append(frozen)
        self._scope.has_changed = True

    def extend(self, items: Iterable[T]) -> None:
        for item in items:
            self.append(item)

    def clear(self) -> None:
        if self:
            self._held[self._scope.slot] = _Items(has_unfetched=False, is_cleared=True)
            self._scope.has_changed = True

    def take(self) -> list[T]:
        """Empties it, and gives all items."""
        items = list(self)
        self.clear()
        return items

    def __bool__(self) -> bool:
        items = self._items()
        return items.has_unfetched or bool(items.frozen)

    def __len__(self) -> int:
        return len(self._all())

    def __iter__(self) -> Iterator[T]:
        return map(self._values.thaw, self._all().copy())

    def _items(self) -> _Items:
        slot = self._scope.slot
        items: _Items = self._held.get(slot) or self._held.setdefault(slot, _Items(bool(self._cells[slot])))
        return items

    def _all(self) -> list[Any]:
        items = self._items()
        if items.has_unfetched:
            items.frozen[:0] = self._values.read_all(self._scope.host.read(self._index, self._scope.slot))
            items.has_unfetched = False
        return items.frozen

    def _edits(self, slot: int) -> Iterator[tuple[int, bytes]]:
        if items := self._held.get(slot):
            if items.is_cleared:
                yield CLEAR, b""
            if items.added:
                yield PUT, b"".join(items.added)


@dataclass
class _Entries:
    has_unfetched: bool
    is_cleared: bool = False
    # While some are unfetched, an empty value marks a key that is known to be absent.
    known: dict[bytes, bytes] = field(default_factory=dict)
    changed: dict[bytes, bytes] = field(default_factory=dict)


class MapState(State, MutableMapping[K, T]):
    """A map for each key, in the order of its keys. Work on one entry costs the same however many there are."""

    kind = StateKind.MAP

    def __getitem__(self, key: K) -> T:
        if stored := self._look_up(self._keys.to_bytes(key)):
            value: T = self._values.from_bytes(stored)
            return value
        raise KeyError(key)

    def __setitem__(self, key: K, value: T) -> None:
        stored_key, stored, entries = self._keys.to_bytes(key), self._values.to_bytes(value), self._entries()
        self._note_change()
        entries.known[stored_key] = entries.changed[stored_key] = stored

    def __delitem__(self, key: K) -> None:
        stored_key, entries = self._keys.to_bytes(key), self._entries()
        if not self._look_up(stored_key):
            raise KeyError(key)
        self._note_change()
        entries.known[stored_key] = entries.changed[stored_key] = b""
        if not entries.has_unfetched:
            del entries.known[stored_key]

    def clear(self) -> None:
        self._note_change()
        self._held[self._slot()] = _Entries(has_unfetched=False, is_cleared=True)

    def __len__(self) -> int:
        return len(self._all())

    def __iter__(self) -> Iterator[K]:
        return map(self._keys.thaw, sorted((self._keys.read(key, 0)[0] for key in self._all()), key=_rank))

    def _slot(self) -> int:
        return self._scope.slot

    def _note_change(self) -> None:
        self._scope.has_changed = True

    def _entries(self) -> _Entries:
        slot = self._slot()
        entries: _Entries = self._held.get(slot) or self._held.setdefault(slot, _Entries(bool(self._cells[slot])))
        return entries

    def _look_up(self, key: bytes) -> bytes:
        entries = self._entries()
        if entries.has_unfetched and key not in entries.known:
            entries.known[key] = self._scope.host.look_up(self._index, self._slot(), key)
        return entries.known.get(key, b"")

    def _all(self) -> dict[bytes, bytes]:
        entries = self._entries()
        if entries.has_unfetched:
            data, start = self._scope.host.read(self._index, self._slot()), 0
            while start < len(data):
                _, middle = self._keys.read(data, start)
                _, end = self._values.read(data, middle)
                entries.known.setdefault(data[start:middle], data[middle:end])
                start = end
            entries.known = {key: value for key, value in entries.known.items() if value}
            entries.has_unfetched = False
        return entries.known

    def _edits(self, slot: int) -> Iterator[tuple[int, bytes]]:
        if entries := self._held.get(slot):
            if entries.is_cleared:
                yield CLEAR, b""
            for key, value in entries.changed.items():
                yield PUT if value else REMOVE, key + value


class BroadcastState(MapState[K, T]):
    """One map for all keys, the same in every subtask. Only `on_right`, for a broadcast input, may change it."""

    kind = StateKind.BROADCAST

    def _slot(self) -> int:
        return 0

    def _note_change(self) -> None:
        if not self._scope.is_right:
            raise RuntimeError("it changed broadcast state, which only a record of the broadcast input may")
        self._scope.shared_has_changed = True


def _rank(frozen: Any) -> tuple[Any, ...]:
    """Sorts a null first, at any depth."""
    if frozen is None:
        return ()
    return ([_rank(it) for it in frozen],) if isinstance(frozen, tuple | list) else (frozen,)

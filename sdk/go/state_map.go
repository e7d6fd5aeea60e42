// A map for each key, or one for all.

package weir

import (
	"iter"
	"maps"
	"slices"

	"weir/internal/layout"
	"weir/internal/wire"
)

// MapState holds a map for each key. Work on one entry costs the same however many there are, since only All fetches
// them all.
type MapState[K, V any] struct {
	cells[mapCell, V]
	keys layout.Codec[K]
	// key has the bytes of the last key that was asked for.
	key []byte
}

// BroadcastState holds one map for all keys, the same in every subtask. Only the function for a broadcast input may
// change it.
type BroadcastState[K, V any] struct {
	MapState[K, V]
}

type mapCell struct {
	// entries has those that have been fetched or changed, under the bytes of their keys.
	entries                map[string]mapEntry
	isUnfetched, isCleared bool
}

type mapEntry struct {
	// value is empty if the key is known to have none.
	value   []byte
	isDirty bool
}

// Get gives the value under a key, or else a zero value and false.
func (s *MapState[K, V]) Get(key K) (value V, ok bool) {
	if bytes := s.lookUp(key); len(bytes) > 0 {
		value, _ = s.codec.Take(bytes)
		return value, true
	}
	return value, false
}

// Set puts a value under a key.
func (s *MapState[K, V]) Set(key K, value V) {
	cell := s.cellFor(key)
	cell.entries[string(s.key)] = mapEntry{encode(&s.codec, s.name, nil, value), true}
	s.noteChange()
}

// Delete takes a key out, if it is there.
func (s *MapState[K, V]) Delete(key K) {
	if len(s.lookUp(key)) > 0 {
		s.cell().entries[string(s.key)] = mapEntry{isDirty: true}
		s.noteChange()
	}
}

// Clear empties it.
func (s *MapState[K, V]) Clear() {
	*s.cell() = mapCell{isCleared: true}
	s.noteChange()
}

// All gives the entries that it has now, in the order of their keys.
func (s *MapState[K, V]) All() iter.Seq2[K, V] {
	type pair struct {
		key   K
		value V
	}
	var pairs []*pair
	for encoded, entry := range s.fetchAll() {
		if len(entry.value) > 0 {
			key, _ := s.keys.Take([]byte(encoded))
			value, _ := s.codec.Take(entry.value)
			pairs = append(pairs, &pair{key, value})
		}
	}
	slices.SortFunc(pairs, func(a, b *pair) int { return layout.Compare(s.keys.Type, &a.key, &b.key) })
	return func(yield func(K, V) bool) {
		for _, pair := range pairs {
			if !yield(pair.key, pair.value) {
				return
			}
		}
	}
}

// cellFor gives the current cell, ready for an entry, and puts the entry's key into s.key.
func (s *MapState[K, V]) cellFor(key K) *mapCell {
	cell := s.cell()
	if s.keys.Type == nil {
		s.keys.Type = typeInTest[K]("State")
	}
	if cell.entries == nil {
		cell.entries = map[string]mapEntry{}
	}
	s.key = encode(&s.keys, s.name, s.key[:0], key)
	return cell
}

func (s *MapState[K, V]) lookUp(key K) []byte {
	cell := s.cellFor(key)
	entry, isKnown := cell.entries[string(s.key)]
	if !isKnown && cell.isUnfetched {
		entry.value = wire.Host.LookUp(s.index, s.slot(), s.key)
		cell.entries[string(s.key)] = entry
	}
	return entry.value
}

func (s *MapState[K, V]) fetchAll() map[string]mapEntry {
	cell := s.cell()
	if !cell.isUnfetched {
		return cell.entries
	}
	stored := map[string]mapEntry{}
	for bytes := wire.Host.Read(s.index, s.slot()); len(bytes) > 0; {
		_, value := s.keys.Take(bytes)
		_, rest := s.codec.Take(value)
		stored[string(bytes[:len(bytes)-len(value)])] = mapEntry{value: value[:len(value)-len(rest)]}
		bytes = rest
	}
	maps.Copy(stored, cell.entries)
	cell.entries, cell.isUnfetched = stored, false
	return stored
}

func (s *MapState[K, V]) declare(d *declaration, name string) wire.State {
	s.keys.Type = storedType[K](d, "state `"+name+"`")
	return wire.State{Name: name, Kind: wire.MapState, Types: append(s.keys.Type.Fields(), s.bind(d, name)...)}
}

func (s *BroadcastState[K, V]) declare(d *declaration, name string) wire.State {
	state := s.MapState.declare(d, name)
	state.Kind, s.shared = wire.BroadcastState, true
	return state
}

func (s *MapState[K, V]) load(index int, column *wire.Column, slots int) {
	s.reset(index, slots)
	for slot := range s.bySlot {
		s.bySlot[slot].isUnfetched = len(column.Span(slot)) > 0
	}
}

func (s *MapState[K, V]) flush(slot, event int, to *changes) {
	cell := &s.bySlot[slot]
	if cell.isCleared {
		to.add(editClear, s.index, event, nil, nil)
	}
	for key, entry := range cell.entries {
		if entry.isDirty && len(entry.value) > 0 {
			to.add(editPut, s.index, event, []byte(key), entry.value)
		} else if entry.isDirty {
			to.add(editRemove, s.index, event, []byte(key), nil)
		}
	}
}

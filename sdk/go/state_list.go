// A list for each key.

package weir

import "weir/internal/wire"

// ListState holds a list for each key. Appending costs the same however long it is, since only Items fetches it.
type ListState[T any] struct {
	cells[listCell, T]
}

type listCell struct {
	// fetched has the host's items, unless they are yet to be fetched. added has the later ones.
	fetched, added         []byte
	isUnfetched, isCleared bool
}

// IsEmpty says whether it has no items.
func (s *ListState[T]) IsEmpty() bool {
	cell := s.cell()
	return !cell.isUnfetched && len(cell.fetched)+len(cell.added) == 0
}

// Append adds an item at the end.
func (s *ListState[T]) Append(item T) {
	cell := s.cell()
	cell.added = encode(&s.codec, s.name, cell.added, item)
	s.noteChange()
}

// Items gives all items.
func (s *ListState[T]) Items() (items []T) {
	cell := s.cell()
	if cell.isUnfetched {
		cell.fetched, cell.isUnfetched = wire.Host.Read(s.index, s.slot()), false
	}
	for _, bytes := range [][]byte{cell.fetched, cell.added} {
		for len(bytes) > 0 {
			var item T
			item, bytes = s.codec.Take(bytes)
			items = append(items, item)
		}
	}
	return items
}

// Clear empties it.
func (s *ListState[T]) Clear() {
	if !s.IsEmpty() {
		*s.cell() = listCell{isCleared: true}
		s.noteChange()
	}
}

func (s *ListState[T]) declare(d *declaration, name string) wire.State {
	return wire.State{Name: name, Kind: wire.ListState, Types: s.bind(d, name)}
}

func (s *ListState[T]) load(index int, column *wire.Column, slots int) {
	s.reset(index, slots)
	for slot := range s.bySlot {
		s.bySlot[slot].isUnfetched = len(column.Span(slot)) > 0
	}
}

func (s *ListState[T]) flush(slot, event int, to *changes) {
	cell := &s.bySlot[slot]
	if cell.isCleared {
		to.add(editClear, s.index, event, nil, nil)
	}
	if len(cell.added) > 0 {
		to.add(editPut, s.index, event, nil, cell.added)
	}
}

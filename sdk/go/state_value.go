// A value for each key.

package weir

import "weir/internal/wire"

// ValueState holds a value for each key, or none. All of it enters the sandbox with each batch that has the key, so
// keep what grows in a [ListState] or a [MapState].
type ValueState[T any] struct {
	cells[valueCell, T]
	encoded []byte
}

type valueCell struct {
	// bytes is empty if there is no value.
	bytes   []byte
	isDirty bool
}

// Get gives the value, or else a zero value and false.
func (s *ValueState[T]) Get() (value T, ok bool) {
	if bytes := s.cell().bytes; len(bytes) > 0 {
		value, _ = s.codec.Take(bytes)
		return value, true
	}
	return value, false
}

// Set sets the value.
func (s *ValueState[T]) Set(value T) {
	cell := s.cell()
	s.encoded = encode(&s.codec, s.name, s.encoded[:0], value)
	// A value of the old one's size takes its place, with no allocation.
	*cell = valueCell{append(cell.bytes[:0], s.encoded...), true}
	s.noteChange()
}

// Clear removes the value.
func (s *ValueState[T]) Clear() {
	if cell := s.cell(); len(cell.bytes) > 0 {
		*cell = valueCell{cell.bytes[:0], true}
		s.noteChange()
	}
}

func (s *ValueState[T]) declare(d *declaration, name string) wire.State {
	return wire.State{Name: name, Kind: wire.ValueState, Types: s.bind(d, name)}
}

func (s *ValueState[T]) load(index int, column *wire.Column, slots int) {
	s.reset(index, slots)
	for slot := range s.bySlot {
		s.bySlot[slot].bytes = column.Span(slot)
	}
}

func (s *ValueState[T]) flush(slot, event int, to *changes) {
	if cell := &s.bySlot[slot]; cell.isDirty && len(cell.bytes) > 0 {
		to.add(editPut, s.index, event, nil, cell.bytes)
	} else if cell.isDirty {
		to.add(editClear, s.index, event, nil, nil)
	}
}

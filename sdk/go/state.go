// What all kinds of state share. The host owns state; these types hold, as bytes, what one call has read and changed.

package weir

import (
	"encoding/binary"
	"fmt"
	"slices"

	"weir/internal/layout"
	"weir/internal/wire"
)

// AnyState is a pointer to a [ValueState], [ListState], [MapState] or [BroadcastState].
//
// Each stands for the current key's state, and hands out copies: a change counts only once it is put back. In a test, a
// zero one is the state of one new key.
type AnyState interface {
	declare(d *declaration, name string) wire.State
	// load takes what the host has sent of it for each of a call's keys.
	load(index int, column *wire.Column, slots int)
	// flush writes all of one key's changes.
	flush(slot, event int, to *changes)
	isShared() bool
}

// cursor is the event that a process function is at. An instance runs one function, and one event at a time.
type cursor struct {
	slot                            int
	hasChangedOwn, hasChangedShared bool
}

var current cursor

// cells holds one state's part of each of a call's keys, with values of type T.
type cells[Cell, T any] struct {
	name   string
	index  int
	codec  layout.Codec[T]
	bySlot []Cell
	shared bool
}

func (c *cells[Cell, T]) bind(d *declaration, name string) []wire.Field {
	c.name, c.codec.Type = name, storedType[T](d, "state `"+name+"`")
	return c.codec.Type.Fields()
}

func (c *cells[Cell, T]) reset(index, slots int) {
	c.index, c.bySlot = index, slices.Grow(c.bySlot[:0], slots)[:slots]
	clear(c.bySlot)
}

func (c *cells[Cell, T]) isShared() bool { return c.shared }

func (c *cells[Cell, T]) slot() int {
	if c.shared || wire.Host == nil {
		return 0
	}
	return current.slot
}

// cell gives the current key's part.
func (c *cells[Cell, T]) cell() *Cell {
	if len(c.bySlot) == 0 {
		c.codec.Type, c.bySlot = typeInTest[T]("State"), make([]Cell, 1)
	}
	return &c.bySlot[c.slot()]
}

func (c *cells[Cell, T]) noteChange() {
	switch {
	case wire.Host == nil: // Tests may run in parallel.
	case c.shared:
		current.hasChangedShared = true
	default:
		current.hasChangedOwn = true
	}
}

// encode fails the current record if the value does not fit its type.
func encode[T any](codec *layout.Codec[T], state string, bytes []byte, value T) []byte {
	bytes, err := codec.Append(bytes, value)
	if err != nil {
		panic(fmt.Errorf("in the state `%s`, %w", state, err))
	}
	return bytes
}

type edit byte

// The edits, in the contract's order.
const (
	editClear edit = iota
	editPut
	editRemove
	editSetTimer
	editDeleteTimer
)

// changes is a call's edits of state and timers, as the host takes them.
type changes struct{ bytes []byte }

func (c *changes) add(edit edit, state, event int, key, value []byte) {
	bytes := binary.LittleEndian.AppendUint32(append(c.bytes, byte(edit), byte(state)), uint32(event))
	bytes = binary.LittleEndian.AppendUint32(bytes, uint32(len(key)+len(value)))
	c.bytes = append(append(bytes, key...), value...)
}

// The contract's types, from and to words.

package abi

import (
	"unsafe"

	"weir/internal/memory"
	"weir/internal/wire"
)

// lent keeps what a result points to from the collector, until the next call.
var lent []unsafe.Pointer

type words []uint32

func lend[T any](items []T) uint32 {
	first := unsafe.Pointer(unsafe.SliceData(items))
	lent = append(lent, first)
	return uint32(uintptr(first))
}

func (w words) number(number int) words { return append(w, uint32(number)) }

func (w words) flag(flag bool) words { return append(w, bit(flag)) }

func bit(flag bool) uint32 {
	if flag {
		return 1
	}
	return 0
}

func (w words) bytes(bytes []byte) words { return append(w, lend(bytes), uint32(len(bytes))) }

func (w words) text(text string) words {
	return w.bytes(unsafe.Slice(unsafe.StringData(text), len(text)))
}

// indices adds numbers as their bytes.
func (w words) indices(indices []uint32) words {
	return append(w, lend(indices), uint32(4*len(indices)))
}

func list[T any](w words, items []T, add func(words, T) words) words {
	var all words
	for _, item := range items {
		all = add(all, item)
	}
	return append(w, lend(all), uint32(len(items)))
}

func (w words) field(field wire.Field) words {
	return append(w.text(field.Name), uint32(field.Kind)|bit(field.Optional)<<8).number(field.Children)
}

func (w words) shape(shape wire.Shape) words {
	return list(w.flag(shape.Bare), shape.Fields, words.field)
}

func (w words) column(column wire.Column) words {
	return w.bytes(column.Validity).indices(column.Offsets).bytes(column.Values)
}

func (w words) batch(batch wire.Batch) words {
	return list(w.number(batch.Rows), batch.Columns, words.column)
}

func (w words) output(output wire.Output) words {
	return w.batch(output.Records).indices(output.Parents)
}

func (w words) error(err wire.Error) words { return w.text(err.Message).flag(err.Temporary) }

func (w words) failure(failure wire.Failure) words { return w.number(failure.Row).error(failure.Error) }

func (w words) signature(f *wire.Function) words {
	return w.text(f.Name).number(int(f.Kind)).shape(f.Input).shape(f.Output).shape(f.Config)
}

func (w words) processSignature(f *wire.Function) words {
	w = w.text(f.Name).flag(f.Kind == wire.Window).shape(f.Input).flag(f.Right != nil)
	if f.Right != nil {
		w = w.shape(*f.Right)
	} else {
		w = w.shape(wire.Shape{})
	}
	w = list(w.shape(f.Key).shape(f.Output), f.SideOutputs, words.sideOutput)
	return list(w.shape(f.Config), f.States, words.state).flag(f.HasTimers)
}

func (w words) sideOutput(side wire.SideOutput) words { return w.text(side.Name).shape(side.Shape) }

func (w words) state(state wire.State) words {
	return list(w.text(state.Name).number(int(state.Kind)), state.Types, words.field)
}

func (w words) sourceSignature(f *wire.Function) words {
	return w.text(f.Name).shape(f.Output).shape(f.Position).shape(f.Config)
}

func (w words) sinkSignature(f *wire.Function) words {
	return w.text(f.Name).shape(f.Input).shape(f.Config)
}

func indices(address, bytes uint32) []uint32 { return memory.View[uint32](address, bytes/4) }

func batch(rows, address, count uint32) wire.Batch {
	columns := make([]wire.Column, count)
	for i, w := range memory.View[[6]uint32](address, count) {
		columns[i].Validity = memory.View[byte](w[0], w[1])
		columns[i].Offsets = indices(w[2], w[3])
		columns[i].Values = memory.View[byte](w[4], w[5])
	}
	return wire.Batch{Rows: int(rows), Columns: columns}
}

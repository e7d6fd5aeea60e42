// Values to columns, a field of many values at a time.

package layout

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"weir/internal/wire"
)

// Builder collects values of one type into columns. Its buffers serve call after call.
type Builder struct {
	Type *Type
	Rows int
	// Place is the file and line that an error is put down to.
	Place string
	// Until Finish, a bitmap has a byte for each row.
	columns []wire.Column
}

// NewBuilder makes an empty one.
func NewBuilder(t *Type) *Builder {
	b := &Builder{Type: t, columns: make([]wire.Column, len(t.Fields()))}
	for i, field := range t.Fields() {
		if hasOffsets(field.Kind) {
			b.columns[i].Offsets = []uint32{0}
		}
	}
	return b
}

// Write adds all of the values or, if one does not fit its type, none.
func Write[T any](b *Builder, values []T) error {
	if len(values) == 0 {
		return nil
	} else if err := b.write(b.Type, len(values), unsafe.Pointer(&values[0]), b.Type.size); err != nil {
		b.Truncate(b.Rows)
		return fmt.Errorf("%w\n\t%s", err, b.Place)
	}
	b.Rows += len(values)
	return nil
}

// Size says about how many bytes it holds.
func (b *Builder) Size() (size int) {
	for i := range b.columns {
		size += len(b.columns[i].Values) + 4*len(b.columns[i].Offsets)
	}
	return size
}

// Truncate drops all but the first rows.
func (b *Builder) Truncate(rows int) {
	b.Rows = rows
	b.truncate(b.Type, rows)
}

// Finish gives the values, which stay valid until the next Write, and starts anew.
func (b *Builder) Finish() wire.Batch {
	batch := wire.Batch{Rows: b.Rows, Columns: slices.Clone(b.columns)}
	b.Type.pack(batch.Columns)
	batch.Columns = batch.Columns[b.Type.firstColumn():]
	b.Truncate(0)
	return batch
}

func (b *Builder) write(t *Type, count int, from unsafe.Pointer, stride uintptr) error {
	if !t.Optional {
		return b.writePresent(t, count, from, stride)
	}
	column := &b.columns[t.column]
	for i := range count {
		if value := *(*unsafe.Pointer)(at(from, i, stride)); value == nil {
			b.skip(t)
		} else if err := b.writePresent(t, 1, value, 0); err != nil {
			return err
		} else {
			column.Validity = append(column.Validity, 1)
		}
	}
	return nil
}

func (b *Builder) writePresent(t *Type, count int, from unsafe.Pointer, stride uintptr) (err error) {
	switch column := &b.columns[t.column]; t.Kind {
	case wire.Struct:
		for i := 0; i < len(t.parts) && err == nil; i++ {
			err = b.write(t.parts[i], count, unsafe.Add(from, t.parts[i].offset), stride)
		}
	case wire.Bool:
		gather(extend(&column.Values, count), from, stride)
	case wire.Int32:
		gather(numbers[int32](extend(&column.Values, 4*count)), from, stride)
	case wire.Int64, wire.Float64:
		gather(numbers[int64](extend(&column.Values, 8*count)), from, stride)
	case wire.Timestamp:
		millis := numbers[int64](extend(&column.Values, 8*count))
		for i := range millis {
			millis[i] = (*time.Time)(at(from, i, stride)).UnixMilli()
		}
		err = t.checkEach(count, from, stride)
	case wire.String, wire.Bytes, wire.JSON:
		added := writeBytes(column, count, from, stride)
		if t.Kind == wire.JSON || t.Kind == wire.String && !isASCII(added) {
			err = t.checkEach(count, from, stride)
		}
	case wire.List:
		for i := 0; i < count && err == nil; i++ {
			list := (*sliceHeader)(at(from, i, stride))
			column.Offsets = append(column.Offsets, column.Offsets[len(column.Offsets)-1]+uint32(list.length))
			if list.length > 0 {
				err = b.write(t.parts[0], list.length, list.items, t.parts[0].size)
			}
		}
	}
	return err
}

//go:noinline
func gather[N byte | int32 | int64](values []N, from unsafe.Pointer, stride uintptr) {
	for i := range values {
		values[i] = *(*N)(at(from, i, stride))
	}
}

// writeBytes adds strings, or byte slices, which start as a string does. It gives all that it has added.
func writeBytes(column *wire.Column, count int, from unsafe.Pointer, stride uintptr) []byte {
	const short, page = 16, 4096
	start := len(column.Values)
	values, end := column.Values[:cap(column.Values)], start
	offsets := extend(&column.Offsets, count)
	for i := range offsets {
		text := *(*string)(at(from, i, stride))
		if end+len(text)+short > len(values) {
			values = slices.Grow(values[:end], len(text)+short)
			values = values[:cap(values)]
		}
		// Two words move far faster than a copy of any length. Reading past the end is harmless within a page.
		source := unsafe.Pointer(unsafe.StringData(text))
		if uint(len(text)-1) < short && uintptr(source)%page <= page-short {
			target := unsafe.Add(unsafe.Pointer(unsafe.SliceData(values)), end)
			*(*uint64)(target) = *(*uint64)(source)
			*(*uint64)(unsafe.Add(target, 8)) = *(*uint64)(unsafe.Add(source, 8))
		} else {
			copy(values[end:], text)
		}
		end += len(text)
		offsets[i] = uint32(end)
	}
	column.Values = values[:end]
	return values[start:end]
}

// skip fills the place of a null.
func (b *Builder) skip(t *Type) {
	column := &b.columns[t.column]
	if t.Optional {
		column.Validity = append(column.Validity, 0)
	}
	switch {
	case t.Kind == wire.Struct:
		for _, part := range t.parts {
			b.skip(part)
		}
	case t.Kind == wire.JSON:
		// The host checks it also where only the struct around it is null.
		column.Values = append(column.Values, "null"...)
		column.Offsets = append(column.Offsets, uint32(len(column.Values)))
	case hasOffsets(t.Kind):
		column.Offsets = append(column.Offsets, column.Offsets[len(column.Offsets)-1])
	default:
		clear(extend(&column.Values, width(t.Kind)))
	}
}

func (b *Builder) truncate(t *Type, rows int) {
	column := &b.columns[t.column]
	if t.Optional {
		column.Validity = column.Validity[:rows]
	}
	length := rows * width(t.Kind)
	if hasOffsets(t.Kind) {
		column.Offsets = column.Offsets[:rows+1]
		rows = int(column.Offsets[rows])
		length = rows
	}
	if len(t.parts) == 0 && t.Kind != wire.Struct {
		column.Values = column.Values[:length]
	}
	for _, part := range t.parts {
		b.truncate(part, rows)
	}
}

// pack turns each bitmap's bytes into bits.
func (t *Type) pack(columns []wire.Column) {
	column := &columns[t.column]
	column.Validity = packBits(column.Validity)
	if t.Kind == wire.Bool {
		column.Values = packBits(column.Values)
	}
	for _, part := range t.parts {
		part.pack(columns)
	}
}

// packBits works in place.
func packBits(flags []byte) []byte {
	for row, flag := range flags {
		if row&7 == 0 {
			flags[row>>3] = flag
		} else {
			flags[row>>3] |= flag << (row & 7)
		}
	}
	return flags[:(len(flags)+7)/8]
}

// extend lengthens a slice, and gives the new items, which hold anything.
func extend[T any](items *[]T, count int) []T {
	length := len(*items)
	*items = slices.Grow(*items, count)[:length+count]
	return (*items)[length:]
}

func hasOffsets(kind wire.Kind) bool {
	return kind == wire.String || kind == wire.Bytes || kind == wire.JSON || kind == wire.List
}

// width is the bytes that a bool or a number takes in a Builder.
func width(kind wire.Kind) int {
	switch kind {
	case wire.Bool:
		return 1
	case wire.Int32:
		return 4
	}
	return 8
}

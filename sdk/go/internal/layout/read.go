// Columns to values. Each loop covers one field of many rows, since a call costs much in Go's WebAssembly.

package layout

import (
	"bytes"
	"time"
	"unsafe"

	"weir/internal/wire"
)

// Read fills values from the rows that start at first. They share no memory with the batch.
func Read[T any](t *Type, batch *wire.Batch, first int, values []T) {
	if !t.IsFlat {
		clear(values)
	}
	if len(values) > 0 {
		from := reader{batch.Columns, t.firstColumn()}
		from.read(t, first, len(values), unsafe.Pointer(&values[0]), t.size)
	}
}

type reader struct {
	columns []wire.Column
	first   int
}

// read fills count places, stride bytes apart.
func (r *reader) read(t *Type, first, count int, to unsafe.Pointer, stride uintptr) {
	if !t.Optional {
		r.readPresent(t, first, count, to, stride)
		return
	}
	values, size := newValues(t.present, count), t.present.Size()
	r.readPresent(t, first, count, values, size)
	validity := r.columns[t.column-r.first].Validity
	for i := range count {
		if len(validity) == 0 || bit(validity, first+i) {
			*(*unsafe.Pointer)(at(to, i, stride)) = at(values, i, size)
		}
	}
}

func (r *reader) readPresent(t *Type, first, count int, to unsafe.Pointer, stride uintptr) {
	if t.Kind == wire.Struct {
		for _, part := range t.parts {
			r.read(part, first, count, unsafe.Add(to, part.offset), stride)
		}
		return
	}
	switch column := &r.columns[t.column-r.first]; t.Kind {
	case wire.Bool:
		for i := range count {
			*(*bool)(at(to, i, stride)) = bit(column.Values, first+i)
		}
	case wire.Int32:
		scatter(numbers[int32](column.Values)[first:first+count], to, stride)
	case wire.Int64, wire.Float64:
		scatter(numbers[int64](column.Values)[first:first+count], to, stride)
	case wire.Timestamp:
		for i, millis := range numbers[int64](column.Values)[first : first+count] {
			*(*time.Time)(at(to, i, stride)) = Time(millis)
		}
	case wire.String:
		readStrings(column.Values, column.Offsets[first:first+count+1], to, stride)
	case wire.Bytes, wire.JSON:
		for i := range count {
			if value := column.Span(first + i); len(value) > 0 {
				*(*[]byte)(at(to, i, stride)) = bytes.Clone(value)
			}
		}
	case wire.List:
		r.readLists(t, column.Offsets[first:first+count+1], to, stride)
	}
}

//go:noinline
func scatter[N int32 | int64](values []N, to unsafe.Pointer, stride uintptr) {
	for i, value := range values {
		*(*N)(at(to, i, stride)) = value
	}
}

// readStrings makes one copy for all of them, which stays for as long as the user keeps any.
func readStrings(text []byte, offsets []uint32, to unsafe.Pointer, stride uintptr) {
	first := offsets[0]
	all, start := string(text[first:offsets[len(offsets)-1]]), uint32(0)
	for i, end := range offsets[1:] {
		*(*string)(at(to, i, stride)) = all[start : end-first]
		start = end - first
	}
}

func (r *reader) readLists(t *Type, offsets []uint32, to unsafe.Pointer, stride uintptr) {
	first, item := int(offsets[0]), t.parts[0]
	all := t.newItems(int(offsets[len(offsets)-1]) - first)
	if all.length == 0 {
		return
	}
	r.read(item, first, all.length, all.items, item.size)
	for i, end := range offsets[1:] {
		// A list has no spare capacity, so appending to it leaves the next alone.
		if length := int(end - offsets[i]); length > 0 {
			items := at(all.items, int(offsets[i])-first, item.size)
			*(*sliceHeader)(at(to, i, stride)) = sliceHeader{items, length, length}
		}
	}
}

func bit(bitmap []byte, row int) bool { return bitmap[row>>3]>>(row&7)&1 != 0 }

func numbers[N int32 | int64](values []byte) []N {
	return unsafe.Slice((*N)(unsafe.Pointer(unsafe.SliceData(values))), len(values)/int(unsafe.Sizeof(N(0))))
}

// Time gives a timestamp as Go's time, in UTC.
func Time(millis int64) time.Time { return time.UnixMilli(millis).UTC() }

// Checking, copying and comparing single values.

package layout

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"
	"unsafe"

	"weir/internal/wire"
)

var earliest, latest = Time(math.MinInt64), Time(math.MaxInt64).Add(time.Millisecond - 1)

// IsTimestamp says whether a time's milliseconds since 1970 fit 64 bits.
func IsTimestamp(moment time.Time) bool { return !moment.Before(earliest) && !moment.After(latest) }

// check finds what Go's type allows of a scalar, and Weir's does not.
func (t *Type) check(value unsafe.Pointer) error {
	switch {
	case t.Kind == wire.Timestamp && !IsTimestamp(*(*time.Time)(value)):
		return t.fault("is out of a timestamp's range")
	case (t.Kind == wire.String || t.Kind == wire.JSON) && !utf8.ValidString(*(*string)(value)):
		return t.fault("is not valid UTF-8")
	case t.Kind == wire.JSON && !json.Valid(*(*[]byte)(value)):
		return t.fault("is not valid JSON")
	}
	return nil
}

// CanMisfit says whether Go's type has values that Weir's lacks.
func (t *Type) CanMisfit() bool {
	isChecked := t.Kind == wire.Timestamp || t.Kind == wire.String || t.Kind == wire.JSON
	return isChecked || slices.ContainsFunc(t.parts, (*Type).CanMisfit)
}

func (t *Type) checkEach(count int, first unsafe.Pointer, stride uintptr) (err error) {
	for i := 0; i < count && err == nil; i++ {
		err = t.check(at(first, i, stride))
	}
	return err
}

func isASCII(text []byte) bool {
	var seen uint64
	for ; len(text) >= 32; text = text[32:] {
		words := (*[4]uint64)(unsafe.Pointer(&text[0]))
		seen |= words[0] | words[1] | words[2] | words[3]
	}
	for _, word := range numbers[int64](text) {
		seen |= uint64(word)
	}
	for _, letter := range text[len(text)&^7:] {
		seen |= uint64(letter)
	}
	return seen&0x8080808080808080 == 0
}

// Detach gives a value copies of its own of all that it points to.
func Detach[T any](t *Type, value *T) { t.detach(unsafe.Pointer(value)) }

func (t *Type) detach(value unsafe.Pointer) {
	if t.IsFlat {
		return
	}
	if t.Optional {
		shared := *(*unsafe.Pointer)(value)
		if shared == nil {
			return
		}
		own := newValues(t.present, 1)
		t.copyPresent(own, shared)
		*(*unsafe.Pointer)(value), value = own, own
	}
	switch t.Kind {
	case wire.Timestamp:
		*(*time.Time)(value) = (*time.Time)(value).Truncate(time.Millisecond).UTC()
	case wire.Bytes, wire.JSON:
		*(*[]byte)(value) = bytes.Clone(*(*[]byte)(value))
	case wire.List:
		list, item := (*sliceHeader)(value), t.parts[0]
		t.cloneItems(list)
		for i := 0; i < list.length && !item.IsFlat; i++ {
			item.detach(at(list.items, i, item.size))
		}
	case wire.Struct:
		for _, part := range t.parts {
			part.detach(unsafe.Add(value, part.offset))
		}
	}
}

func (t *Type) copyPresent(to, from unsafe.Pointer) {
	reflect.NewAt(t.present, to).Elem().Set(reflect.NewAt(t.present, from).Elem())
}

func (t *Type) cloneItems(list *sliceHeader) {
	if list.length == 0 {
		list.capacity = 0
		return
	}
	own := reflect.MakeSlice(t.present, list.length, list.length)
	reflect.Copy(own, reflect.NewAt(t.present, unsafe.Pointer(list)).Elem())
	list.items, list.capacity = own.UnsafePointer(), list.length
}

// Compare orders values field by field and item by item, with null first.
func Compare[T any](t *Type, a, b *T) int { return t.compare(unsafe.Pointer(a), unsafe.Pointer(b)) }

func (t *Type) compare(a, b unsafe.Pointer) (order int) {
	if t.Optional {
		if a, b = *(*unsafe.Pointer)(a), *(*unsafe.Pointer)(b); a == nil || b == nil {
			return cmp.Compare(uintptr(a), uintptr(b))
		}
	}
	switch t.Kind {
	case wire.Bool:
		return compareAs[byte](a, b)
	case wire.Int32:
		return compareAs[int32](a, b)
	case wire.Int64:
		return compareAs[int64](a, b)
	case wire.Float64:
		return compareAs[float64](a, b)
	case wire.Timestamp:
		return (*time.Time)(a).Compare(*(*time.Time)(b))
	case wire.List:
		a, b, item := (*sliceHeader)(a), (*sliceHeader)(b), t.parts[0]
		for i := 0; i < min(a.length, b.length) && order == 0; i++ {
			order = item.compare(at(a.items, i, item.size), at(b.items, i, item.size))
		}
		return cmp.Or(order, cmp.Compare(a.length, b.length))
	case wire.Struct:
		for _, part := range t.parts {
			order = cmp.Or(order, part.compare(unsafe.Add(a, part.offset), unsafe.Add(b, part.offset)))
		}
		return order
	}
	return compareAs[string](a, b)
}

func compareAs[T cmp.Ordered](a, b unsafe.Pointer) int { return cmp.Compare(*(*T)(a), *(*T)(b)) }

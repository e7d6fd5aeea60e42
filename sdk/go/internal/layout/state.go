// Values as the bytes of state, which the interface `state` of the contract describes.

package layout

import (
	"bytes"
	"encoding/binary"
	"time"
	"unsafe"

	"weir/internal/wire"
)

// Codec turns values of one type into state and back.
type Codec[T any] struct {
	Type *Type
	// A local variable in its place would be allocated for each value.
	scratch T
}

// Append adds a value's bytes, unless it does not fit its type.
func (c *Codec[T]) Append(state []byte, value T) ([]byte, error) {
	c.scratch = value
	return c.Type.encode(state, unsafe.Pointer(&c.scratch))
}

// Take gives the first value, which shares no memory with the bytes, and the bytes after it.
func (c *Codec[T]) Take(state []byte) (value T, rest []byte) {
	c.scratch = value
	rest = c.Type.decode(state, unsafe.Pointer(&c.scratch))
	return c.scratch, rest
}

// Key gives a process function's key. A record's fields come without the byte that would say that it is not null.
func (c *Codec[T]) Key(state []byte) (key T) {
	if !c.Type.IsRecord() {
		key, _ = c.Take(state)
		return key
	}
	c.scratch = key
	c.Type.decodePresent(state, unsafe.Pointer(&c.scratch))
	return c.scratch
}

func (t *Type) encode(state []byte, value unsafe.Pointer) (_ []byte, err error) {
	if t.Optional {
		if value = *(*unsafe.Pointer)(value); value == nil {
			return append(state, 0), nil
		}
	}
	switch state = append(state, 1); t.Kind {
	case wire.Bool:
		state = append(state, *(*byte)(value))
	case wire.Int32:
		state = binary.LittleEndian.AppendUint64(state, uint64(*(*int32)(value)))
	case wire.Int64, wire.Float64:
		state = binary.LittleEndian.AppendUint64(state, *(*uint64)(value))
	case wire.Timestamp:
		state, err = binary.LittleEndian.AppendUint64(state, uint64((*time.Time)(value).UnixMilli())), t.check(value)
	case wire.String, wire.Bytes, wire.JSON:
		text := *(*string)(value)
		state, err = append(binary.LittleEndian.AppendUint32(state, uint32(len(text))), text...), t.check(value)
	case wire.List:
		list, item := (*sliceHeader)(value), t.parts[0]
		state = binary.LittleEndian.AppendUint32(state, uint32(list.length))
		for i := 0; i < list.length && err == nil; i++ {
			state, err = item.encode(state, at(list.items, i, item.size))
		}
	case wire.Struct:
		for i := 0; i < len(t.parts) && err == nil; i++ {
			state, err = t.parts[i].encode(state, unsafe.Add(value, t.parts[i].offset))
		}
	}
	return state, err
}

// decode fills a zero value.
func (t *Type) decode(state []byte, value unsafe.Pointer) []byte {
	switch isNull := state[0] == 0; {
	case isNull && !t.Optional:
		panic(t.fault("is null in the key or the state, so its type must be a pointer"))
	case isNull:
		return state[1:]
	case t.Optional:
		present := newValues(t.present, 1)
		*(*unsafe.Pointer)(value), value = present, present
	}
	return t.decodePresent(state[1:], value)
}

func (t *Type) decodePresent(state []byte, value unsafe.Pointer) []byte {
	switch t.Kind {
	case wire.Bool:
		*(*bool)(value) = state[0] == 1
		return state[1:]
	case wire.Int32:
		*(*uint32)(value) = binary.LittleEndian.Uint32(state)
		return state[8:]
	case wire.Int64, wire.Float64:
		*(*uint64)(value) = binary.LittleEndian.Uint64(state)
		return state[8:]
	case wire.Timestamp:
		*(*time.Time)(value) = Time(int64(binary.LittleEndian.Uint64(state)))
		return state[8:]
	case wire.Struct:
		for _, part := range t.parts {
			state = part.decode(state, unsafe.Add(value, part.offset))
		}
		return state
	}
	length, state := int(binary.LittleEndian.Uint32(state)), state[4:]
	switch {
	case t.Kind == wire.List:
		list, item := t.newItems(length), t.parts[0]
		for i := range length {
			state = item.decode(state, at(list.items, i, item.size))
		}
		*(*sliceHeader)(value) = list
		return state
	case t.Kind == wire.String:
		*(*string)(value) = string(state[:length])
	case length > 0:
		*(*[]byte)(value) = bytes.Clone(state[:length])
	}
	return state[length:]
}

// Package layout moves Go values to and from columns and state.
//
// Reflection works out a type's field offsets once. After that, values are reached through plain pointers.
package layout

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"
	"unsafe"

	"weir/internal/wire"
)

// None is a record of no fields. As a field, it is left out.
type None struct{}

// Type says where the parts of a Go value are, and which columns they go to.
type Type struct {
	wire.Field
	// IsFlat says that a plain copy of a value shares nothing that could be changed.
	IsFlat bool
	// LeavesOut says that it has a field, at any depth, which a tag keeps from Weir.
	LeavesOut bool
	// path names it in an error, as in `stops.city`.
	path string
	// offset is from the start of the struct that holds it.
	offset uintptr
	// present is the Go type, past the pointer if it is optional.
	present reflect.Type
	// size is that of the Go type as declared.
	size uintptr
	// column counts from the outermost type's, which is 0.
	column int
	parts  []*Type
}

// sliceHeader is how Go lays out any slice.
type sliceHeader struct {
	items            unsafe.Pointer
	length, capacity int
}

var scalars = map[reflect.Kind]wire.Kind{
	reflect.Bool:    wire.Bool,
	reflect.Int32:   wire.Int32,
	reflect.Int64:   wire.Int64,
	reflect.Int:     wire.Int64,
	reflect.Float64: wire.Float64,
	reflect.String:  wire.String,
}

// An int is taken for an int64, so this refuses to compile where it is smaller.
var _ [unsafe.Sizeof(0) - 8]struct{}

// Of lays out a Go type, or says why Weir has no such type.
func Of(goType reflect.Type) (*Type, error) {
	if goType == reflect.TypeFor[None]() {
		return &Type{Field: wire.Field{Kind: wire.Struct}, IsFlat: true, present: goType}, nil
	}
	w := new(walk)
	t, err := w.typeOf(goType, "value", "")
	if err == nil {
		t.LeavesOut = w.hasLeftOut
	}
	return t, err
}

// IsRecord says whether it is a struct, whose fields are then the stream's own.
func (t *Type) IsRecord() bool { return t.Kind == wire.Struct && !t.Optional }

// Fields gives it as one field, flattened.
func (t *Type) Fields() []wire.Field {
	fields := []wire.Field{t.Field}
	for _, part := range t.parts {
		fields = append(fields, part.Fields()...)
	}
	return fields
}

// Shape gives it as what a function takes or gives.
func (t *Type) Shape() wire.Shape {
	return wire.Shape{Bare: !t.IsRecord(), Fields: t.Fields()[t.firstColumn():]}
}

// firstColumn is the first that a batch has, since a record has no column of its own.
func (t *Type) firstColumn() int {
	if t.IsRecord() {
		return 1
	}
	return 0
}

// fault is an error about this field.
func (t *Type) fault(what string) error {
	if t.path == "" {
		return errors.New("the value " + what)
	}
	return errors.New("the field `" + t.path + "` " + what)
}

// walk numbers the columns, and remembers the types that it is inside.
type walk struct {
	columns    int
	within     []reflect.Type
	hasLeftOut bool
}

func (w *walk) typeOf(goType reflect.Type, name, path string) (*Type, error) {
	t := &Type{Field: wire.Field{Name: name}, path: path, size: goType.Size(), column: w.columns}
	w.columns++
	if t.Optional = goType.Kind() == reflect.Pointer; t.Optional {
		goType = goType.Elem()
	}
	if slices.Contains(w.within, goType) {
		return nil, t.fault(fmt.Sprintf("has the type %v, which holds itself", goType))
	}
	w.within = append(w.within, goType)
	defer func() { w.within = w.within[:len(w.within)-1] }()

	var err error
	t.present, t.IsFlat = goType, !t.Optional && goType.Kind() != reflect.Slice
	switch scalar, isScalar := scalars[goType.Kind()]; {
	case isScalar:
		t.Kind = scalar
	case isTime(goType):
		// A copy loses what is finer than a millisecond, as it would on its way through Weir.
		t.Kind, t.IsFlat = wire.Timestamp, false
	case goType == reflect.TypeFor[json.RawMessage]():
		t.Kind = wire.JSON
	case goType.Kind() == reflect.Slice && goType.Elem().Kind() == reflect.Uint8:
		t.Kind = wire.Bytes
	case goType.Kind() == reflect.Slice:
		t.Kind, t.parts = wire.List, make([]*Type, 1)
		t.parts[0], err = w.typeOf(goType.Elem(), "item", path)
	case goType.Kind() == reflect.Struct:
		t.Kind = wire.Struct
		if err = w.addFields(t, goType, 0); err == nil && len(t.parts) == 0 {
			err = t.fault("is a struct with no fields")
		}
	default:
		err = t.fault(fmt.Sprintf("has the type %v, which Weir does not know: use bool, int32, int64, int, float64, "+
			"string, []byte, time.Time, json.RawMessage, or a slice, struct or pointer of these", goType))
	}
	t.Children = len(t.parts)
	return t, err
}

func isTime(goType reflect.Type) bool {
	return goType.Kind() == reflect.Struct && goType.ConvertibleTo(reflect.TypeFor[time.Time]())
}

// addFields adds those of a struct that starts at offset, and of the structs that it embeds.
func (w *walk) addFields(t *Type, goType reflect.Type, offset uintptr) error {
	for i := range goType.NumField() {
		field := goType.Field(i)
		name := field.Tag.Get("weir")
		switch {
		case name == "-" || field.Name == "_" || field.Type == reflect.TypeFor[None]():
			w.hasLeftOut = w.hasLeftOut || name == "-"
			continue
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct && !isTime(field.Type):
			if err := w.addFields(t, field.Type, offset+field.Offset); err != nil {
				return err
			}
			continue
		case name == "":
			name = snakeCase(field.Name)
		}
		part, err := w.typeOf(field.Type, name, strings.TrimPrefix(t.path+"."+name, "."))
		if err != nil {
			return err
		} else if slices.ContainsFunc(t.parts, func(other *Type) bool { return other.Name == name }) {
			return part.fault("is there twice: give one another name, with a tag such as `weir:\"other\"`")
		}
		part.offset = offset + field.Offset
		t.parts, t.IsFlat = append(t.parts, part), t.IsFlat && part.IsFlat
	}
	return nil
}

// snakeCase turns UserID into user_id, and HTTPStatus into http_status.
func snakeCase(name string) string {
	var snake []rune
	letters := []rune(name)
	for i, letter := range letters {
		if i > 0 && unicode.IsUpper(letter) && letters[i-1] != '_' {
			rest := string(letters[i+1:])
			endsInitials := rest != "" && rest != "s" && unicode.IsLower(letters[i+1])
			if !unicode.IsUpper(letters[i-1]) || endsInitials {
				snake = append(snake, '_')
			}
		}
		snake = append(snake, unicode.ToLower(letter))
	}
	return string(snake)
}

// newValues makes zero values in a row, which the collector knows the type of.
func newValues(goType reflect.Type, count int) unsafe.Pointer {
	if count == 1 {
		return reflect.New(goType).UnsafePointer()
	}
	return reflect.MakeSlice(reflect.SliceOf(goType), count, count).UnsafePointer()
}

// newItems makes a slice of this list type.
func (t *Type) newItems(count int) sliceHeader {
	if count == 0 {
		return sliceHeader{}
	}
	return sliceHeader{reflect.MakeSlice(t.present, count, count).UnsafePointer(), count, count}
}

// at gives the address of one of the values that are stride bytes apart.
func at(first unsafe.Pointer, index int, stride uintptr) unsafe.Pointer {
	return unsafe.Add(first, uintptr(index)*stride)
}

// Package weir makes Go functions of one record into a module for the stream processor Weir.
//
// A project is a main package that registers its functions in init. Its main is empty, and never runs.
//
//	func init() {
//		weir.FlatMap("split", split)
//		weir.Reduce("add", add)
//	}
//
// A record is a struct. A field has its Go name in snake case, or the name in its tag, as in `weir:"Order ID"`, and is
// left out if that is "-". Its type is bool, int32, int64, int, float64, string, []byte, [time.Time],
// [encoding/json.RawMessage], a slice or a struct, or a pointer to one of these if it may be null.
//
// An error that a function returns, or a panic, is the error of that one record.
package weir

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"

	"weir/internal/abi"
	"weir/internal/layout"
	"weir/internal/wire"
)

// Subtask says which of a step's parallel copies this is.
type Subtask struct {
	// Index counts from 0.
	Index int
	// Count is how many there are.
	Count int
}

// An Option adds to a function as it is registered.
type Option func(*declaration)

// Config has the step's config put into a struct before the function is opened. A pointer field may be left out of it.
func Config[C any](config *C) Option {
	return func(d *declaration) {
		t := typeOf[C](d, "config")
		if !t.IsRecord() || config == nil {
			d.refuse("its config must be a pointer to a struct")
		}
		d.Config = t.Shape()
		d.configure = func(batch wire.Batch) { *config = readOne[C](t, &batch) }
	}
}

// OnOpen runs once in each instance, before its first record. An error fails the job.
func OnOpen(open func(Subtask) error) Option {
	return func(d *declaration) { d.open = open }
}

// OnClose runs after an instance's last record. An error fails the job.
func OnClose(close func() error) Option {
	return func(d *declaration) { d.Close = reporting(close) }
}

// declaration is a function that is being registered.
type declaration struct {
	wire.Function
	place     string
	configure func(wire.Batch)
	open      func(Subtask) error
	process   processParts
}

// declare registers a function, whose caller then gives it types and a loop.
func declare(name string, kind wire.FunctionKind, options []Option) *declaration {
	_, file, line, _ := runtime.Caller(2)
	d := &declaration{place: fmt.Sprintf("%s:%d", file, line), configure: func(wire.Batch) {}}
	d.Name, d.Kind = name, kind
	if slices.ContainsFunc(wire.Functions, func(other *wire.Function) bool { return other.Name == name }) {
		d.refuse("another function has that name")
	}
	d.open = func(Subtask) error { return nil }
	d.Flush = func() *wire.Error { return nil }
	d.Close = d.Flush
	for _, option := range options {
		option(d)
	}
	d.Open = func(config wire.Batch, index, count int) *wire.Error {
		d.configure(config)
		return reporting(func() error { return d.open(Subtask{index, count}) })()
	}
	wire.Functions = append(wire.Functions, &d.Function)
	return d
}

// refuse makes the module unusable, for a mistake in the declaration.
func (d *declaration) refuse(format string, arguments ...any) {
	abi.Refuse(fmt.Sprintf("cannot register `%s` at %s: %s", d.Name, d.place, fmt.Sprintf(format, arguments...)))
}

// require refuses an option that is for another kind of function.
func (d *declaration) require(kind wire.FunctionKind, option, kindName string) {
	if d.Kind != kind {
		d.refuse("weir.%s is only for weir.%s", option, kindName)
	}
}

// storedType lays out a type that plays a role in the function.
func storedType[T any](d *declaration, role string) *layout.Type {
	t, err := layout.Of(reflect.TypeFor[T]())
	if err != nil {
		d.refuse("in its %s (%v), %v", role, reflect.TypeFor[T](), err)
		t, _ = layout.Of(reflect.TypeFor[layout.None]())
	}
	return t
}

// typeOf lays out a record or a bare value.
func typeOf[T any](d *declaration, role string) *layout.Type {
	t := storedType[T](d, role)
	if t.Kind == wire.Struct && t.Optional {
		d.refuse("its %s is the pointer %v: pass records by value", role, reflect.TypeFor[T]())
	}
	return t
}

// typeInTest lays out a type that no declaration has brought, which only a native test may use.
func typeInTest[T any](option string) *layout.Type {
	if wire.Host != nil {
		panic("this is only for the process function that declares it with weir." + option)
	}
	t, err := layout.Of(reflect.TypeFor[T]())
	if err != nil {
		panic(err)
	}
	return t
}

func readOne[T any](t *layout.Type, batch *wire.Batch) T {
	var one [1]T
	layout.Read(t, batch, 0, one[:])
	return one[0]
}

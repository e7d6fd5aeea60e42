// The functions that have no state of their own, other than the reducer.

package weir

import (
	"fmt"
	"math"
	"time"

	"weir/internal/layout"
	"weir/internal/wire"
)

// Map registers a function that gives one record for each.
func Map[In, Out any](name string, function func(In) (Out, error), options ...Option) {
	mapRows(declare(name, wire.Map, options), function)
}

// Key registers a function that gives a record's key, which may be a struct.
func Key[In, K any](name string, function func(In) (K, error), options ...Option) {
	mapRows(declare(name, wire.Key, options), function)
}

// Migrate registers a function that turns stored state of an old type into state of a new one.
func Migrate[Old, New any](name string, function func(Old) (New, error)) {
	mapRows(declare(name, wire.Migrate, nil), function)
}

// Partition registers a function that picks a subtask for a key, from 0 to partitions-1.
func Partition[K any](name string, function func(key K, partitions int) (int, error), options ...Option) {
	d, partitions := declare(name, wire.Partition, options), 0
	mapRows(d, func(key K) (int32, error) {
		pick, err := function(key, partitions)
		if err == nil && (pick < 0 || pick >= partitions) {
			err = fmt.Errorf("it picked partition %d, but they run from 0 to %d", pick, partitions-1)
		}
		return int32(pick), err
	})
	run := d.Run
	d.Run = func(call *wire.Call) wire.Outcome {
		partitions = call.Partitions
		return run(call)
	}
}

func mapRows[In, Out any](d *declaration, function func(In) (Out, error)) {
	l := newLoop[In, Out](d)
	l.results = make([]Out, groupRows)
	work := func() (err error) {
		for ; l.at < len(l.group); l.at++ {
			if l.results[l.at], err = function(l.group[l.at]); err != nil {
				return err
			} else if !l.out.isFlat {
				layout.Detach(l.out.columns.Type, &l.results[l.at])
			}
		}
		return nil
	}
	d.Run = func(call *wire.Call) wire.Outcome { return l.run(&call.Input, work) }
}

// Filter registers a function that says whether to keep a record.
func Filter[In any](name string, function func(In) (bool, error), options ...Option) {
	d := declare(name, wire.Filter, options)
	l := newLoop[In, layout.None](d)
	work := func() error {
		for ; l.at < len(l.group); l.at++ {
			if keep, err := function(l.group[l.at]); err != nil {
				return err
			} else if keep {
				l.out.pending = append(l.out.pending, layout.None{})
				l.out.parents = append(l.out.parents, uint32(l.first+l.at))
			}
		}
		return nil
	}
	d.Run = func(call *wire.Call) wire.Outcome { return l.run(&call.Input, work) }
}

// FlatMap registers a function that emits any number of records for each. If it fails, they are taken back.
func FlatMap[In, Out any](name string, function func(In, *Emitter[Out]) error, options ...Option) {
	flatMapRows(declare(name, wire.FlatMap, options), function)
}

func flatMapRows[In, Out any](d *declaration, function func(In, *Emitter[Out]) error) {
	l := newLoop[In, Out](d)
	work := func() error {
		for ; l.at < len(l.group); l.at++ {
			if err := function(l.group[l.at], &l.out); err != nil {
				return err
			}
			l.out.claim(l.first + l.at)
		}
		return nil
	}
	d.Run = func(call *wire.Call) wire.Outcome { return l.run(&call.Input, work) }
}

// NoKey is the key of a function that does not read it.
type NoKey = layout.None

// Fired is a window that has fired.
type Fired[K any] struct {
	// Key is matched to the step's key_by by position.
	Key K
	// Start is its first moment, and End the first after it. A count window spans all time.
	Start, End time.Time
}

// Window registers a function that gets all of a window's records, in the order of their arrival.
func Window[K, In, Out any](name string, function func(Fired[K], []In, *Emitter[Out]) error, options ...Option) {
	d := declare(name, wire.Window, options)
	key, input := typeOf[K](d, "key"), typeOf[In](d, "input")
	flatMapRows(d, func(row windowRow[K, In], out *Emitter[Out]) error {
		window := Fired[K]{row.key, layout.Time(math.MinInt64), layout.Time(math.MaxInt64)}
		if row.start != nil && row.end != nil {
			window.Start, window.End = *row.start, *row.end
		}
		return function(window, row.records, out)
	})
	d.Key, d.Input = key.Shape(), input.Shape()
}

// windowRow is a window as the host sends it.
type windowRow[K, In any] struct {
	key        K
	start, end *time.Time
	records    []In
}

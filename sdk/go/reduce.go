// Reducers: running totals, and the accumulators of windows.

package weir

import (
	"slices"

	"weir/internal/layout"
	"weir/internal/wire"
)

// Reduce registers a function that folds a key's next record into its total. A key's first record is its first total.
// If the function fails, the total stays as it was.
func Reduce[T any](name string, function func(total, next T) (T, error), options ...Option) {
	d := declare(name, wire.Reduce, options)
	r := &reducer[T]{loop: newLoop[T, T](d), function: function}
	if r.input.LeavesOut {
		d.refuse("has a total with a field that is left out, which would be lost now and then: remove it, or its tag")
	}
	r.results, r.stopsAtMisfit = make([]T, groupRows), true
	d.Run = func(call *wire.Call) wire.Outcome {
		if r.load(call); call.IsAccumulate {
			return r.accumulate(call)
		}
		return r.run(&call.Input, r.reduceGroup)
	}
}

type reducer[T any] struct {
	*loop[T, T]
	function func(total, next T) (T, error)
	slots    []uint32
	// totals starts with the stored ones, which the host has sent.
	totals []T
	stored int
	// isStarted says which of the further totals have had their first record.
	isStarted []bool
	// records holds all of the input of `accumulate`, whose steps come in any order.
	records []T
	// spare is where a value is copied, since a local variable would be allocated.
	spare T
}

// load takes the stored totals, and makes room for the new ones.
func (r *reducer[T]) load(call *wire.Call) {
	count := max(call.Stored.Rows, call.Accumulators)
	for _, slot := range call.Slots {
		count = max(count, int(slot)+1)
	}
	r.slots, r.stored = call.Slots, call.Stored.Rows
	r.totals = slices.Grow(r.totals[:0], count)[:count]
	r.isStarted = slices.Grow(r.isStarted[:0], count)[:count]
	clear(r.totals)
	clear(r.isStarted)
	layout.Read(r.input, &call.Stored, 0, r.totals[:r.stored])
}

// copyOf gives a value that the user's function may change in place.
func (r *reducer[T]) copyOf(value T) T {
	r.spare = value
	layout.Detach(r.input, &r.spare)
	return r.spare
}

func (r *reducer[T]) reduceGroup() error {
	l := r.loop
	for at := l.at; at < len(l.group); at++ {
		slot, total := int(r.slots[l.first+at]), l.group[at]
		if slot >= r.stored && !r.isStarted[slot] {
			r.isStarted[slot] = true
		} else {
			var err error
			if l.at = at; l.out.isFlat {
				total, err = r.function(r.totals[slot], total)
			} else {
				total, err = r.function(r.copyOf(r.totals[slot]), total)
				total = r.copyOf(total)
			}
			if err != nil {
				return err
			}
		}
		r.totals[slot], l.results[at] = total, total
	}
	l.at = len(l.group)
	return nil
}

func (r *reducer[T]) accumulate(call *wire.Call) wire.Outcome {
	r.records = slices.Grow(r.records[:0], call.Input.Rows)[:call.Input.Rows]
	layout.Read(r.input, &call.Input, 0, r.records)
	step := 0
	// Every total must fit, and not only the last: otherwise the result would depend on where calls end.
	isChecked := r.input.CanMisfit()
	err := guarded(func() error {
		for ; step < len(call.Slots); step++ {
			if err := r.fold(int(call.Slots[step]), int(call.Sources[step]), isChecked); err != nil {
				return err
			}
		}
		step--
		return layout.Write(r.out.columns, r.totals)
	})
	if err != nil {
		return failedAt(step, err)
	}
	return wire.Outcome{Output: r.out.finish()}
}

// fold takes one step of `accumulate`. Its source may serve other steps too.
func (r *reducer[T]) fold(slot, source int, isChecked bool) (err error) {
	var next T
	if source < len(r.records) {
		next = r.records[source]
	} else {
		next = r.totals[source-len(r.records)]
	}
	if !r.out.isFlat {
		next = r.copyOf(next)
	}
	if slot >= r.stored && !r.isStarted[slot] {
		r.totals[slot], r.isStarted[slot] = next, true
		return nil
	}
	if r.totals[slot], err = r.function(r.totals[slot], next); !r.out.isFlat {
		layout.Detach(r.input, &r.totals[slot])
	}
	if err == nil && isChecked {
		err = layout.Write(r.out.columns, r.totals[slot:slot+1])
		r.out.columns.Truncate(0)
	}
	return err
}

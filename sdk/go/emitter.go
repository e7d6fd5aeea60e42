// Where a function's records wait until they are written to columns, a group at a time.

package weir

import (
	"slices"

	"weir/internal/layout"
	"weir/internal/wire"
)

// An Emitter takes the records that a function gives. In a test, use a zero Emitter.
type Emitter[T any] struct {
	pending []T
	isFlat  bool
	columns *layout.Builder
	// parents has the input row of each record in columns, and then of each pending one that has been claimed.
	parents []uint32
}

// Emit emits a record. What it points to is copied at once, so it may be changed afterwards.
func (e *Emitter[T]) Emit(record T) {
	e.pending = append(e.pending, record)
	if !e.isFlat {
		e.detachLast()
	}
}

// Emitted takes the records emitted since the last call, for a test to look at.
func (e *Emitter[T]) Emitted() []T {
	records := e.pending
	e.pending = nil
	return records
}

func (e *Emitter[T]) detachLast() {
	if e.columns == nil {
		e.bind(typeInTest[T]("SideOutput"))
	}
	layout.Detach(e.columns.Type, &e.pending[len(e.pending)-1])
}

// output is an Emitter of any type.
type output interface {
	claim(row int)
	write(misfit func(row int, err error))
	size() int
	finish() wire.Output
}

func (e *Emitter[T]) bind(t *layout.Type) {
	e.columns, e.isFlat = layout.NewBuilder(t), t.IsFlat
}

// declare makes it an output of a function. A record that does not fit is put down to the line that registers that,
// since finding the caller of each Emit would be slow.
func (e *Emitter[T]) declare(d *declaration, role string) {
	e.bind(typeOf[T](d, role))
	e.columns.Place = d.place
}

// claim makes a row the parent of the records that have none yet.
func (e *Emitter[T]) claim(row int) {
	claimed, all := len(e.parents), e.columns.Rows+len(e.pending)
	if all > cap(e.parents) {
		e.parents = slices.Grow(e.parents, all-claimed)
	}
	e.parents = e.parents[:all]
	for unclaimed, i := e.parents[claimed:], 0; i < len(unclaimed); i++ {
		unclaimed[i] = uint32(row)
	}
}

// emitOneEach emits a record for each row from first on. They must share nothing that the user could change.
func (e *Emitter[T]) emitOneEach(first int, records []T) {
	e.pending = append(e.pending, records...)
	claimed := len(e.parents)
	e.parents = slices.Grow(e.parents, len(records))[:claimed+len(records)]
	for unclaimed, i := e.parents[claimed:], 0; i < len(unclaimed); i++ {
		unclaimed[i] = uint32(first + i)
	}
}

// takeBack drops the records that have no parent yet.
func (e *Emitter[T]) takeBack() {
	e.pending = e.pending[:len(e.parents)-e.columns.Rows]
}

// write moves the pending records to the columns. A row loses all of its records if one does not fit its type.
func (e *Emitter[T]) write(misfit func(row int, err error)) {
	records, parents := e.pending, e.parents[e.columns.Rows:]
	e.pending = e.pending[:0]
	if layout.Write(e.columns, records) == nil {
		return
	}
	e.parents = e.parents[:e.columns.Rows]
	for len(records) > 0 {
		siblings, _ := slices.BinarySearch(parents, parents[0]+1)
		if err := layout.Write(e.columns, records[:siblings]); err != nil {
			misfit(int(parents[0]), err)
		} else {
			e.parents = append(e.parents, parents[:siblings]...)
		}
		records, parents = records[siblings:], parents[siblings:]
	}
}

// keepBefore drops the written records of this row and of later ones.
func (e *Emitter[T]) keepBefore(row int) {
	kept, _ := slices.BinarySearch(e.parents, uint32(row))
	e.parents = e.parents[:kept]
	e.columns.Truncate(kept)
}

func (e *Emitter[T]) size() int { return e.columns.Size() + 4*len(e.parents) }

// finish gives the written records, and starts anew.
func (e *Emitter[T]) finish() wire.Output {
	written := wire.Output{Records: e.columns.Finish(), Parents: e.parents}
	clear(e.pending[:cap(e.pending)])
	e.pending, e.parents = e.pending[:0], e.parents[:0]
	return written
}

// Sources and sinks.

package weir

import (
	"errors"

	"weir/internal/layout"
	"weir/internal/wire"
)

// ErrEnded is what a source returns once it has emitted its last records. It is not io.EOF, so that a connection which
// breaks cannot pass for the end of the input.
var ErrEnded = errors.New("the source has ended")

// Source registers a function that emits the records after a position, and returns the position after those. The last
// position is nil at the very start, and Weir keeps it in checkpoints. The function may emit nothing for now.
func Source[P, Out any](name string, function func(last *P, out *Emitter[Out]) (P, error), options ...Option) {
	d := declare(name, wire.Source, options)
	var out Emitter[Out]
	var position Emitter[P]
	out.declare(d, "output")
	position.declare(d, "position")
	d.Output, d.Position = out.columns.Type.Shape(), position.columns.Type.Shape()

	read := func(last *P) error {
		next, err := function(last, &out)
		if err == nil {
			position.Emit(next)
		} else if !errors.Is(err, ErrEnded) {
			return err
		}
		return errors.Join(layout.Write(out.columns, out.pending), layout.Write(position.columns, position.pending))
	}
	d.Run = func(call *wire.Call) wire.Outcome {
		var last *P
		if call.Input.Rows > 0 {
			stored := readOne[P](position.columns.Type, &call.Input)
			last = &stored
		}
		err := guarded(func() error { return read(last) })
		outcome := wire.Outcome{Output: out.finish(), Position: position.finish().Records}
		if err != nil {
			return failedAt(0, err)
		}
		return outcome
	}
}

// Sink registers a function that takes each record. It may hold records back until its [OnFlush].
func Sink[In any](name string, function func(In) error, options ...Option) {
	d := declare(name, wire.Sink, options)
	flatMapRows(d, func(record In, _ *Emitter[layout.None]) error { return function(record) })
}

// OnFlush has a sink deliver all that it has held back. It runs whenever no more input is at hand, and so before each
// checkpoint.
func OnFlush(flush func() error) Option {
	return func(d *declaration) {
		d.require(wire.Sink, "OnFlush", "Sink")
		d.Flush = reporting(flush)
	}
}

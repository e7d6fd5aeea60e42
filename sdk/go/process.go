// Declaring a process function.

package weir

import (
	"slices"

	"weir/internal/layout"
	"weir/internal/wire"
)

// Process registers a function that has state for each key, timers, side outputs or a second input: see [State],
// [OnTimer], [SideOutput] and [OnRight]. If it fails, its state, timers and outputs stay as they were.
func Process[In, K, Out any](name string, function func(In, *Context[K, Out]) error, options ...Option) {
	d := declare(name, wire.Process, options)
	p := &processor[K, Out]{processParts: &d.process, onLeft: newHandler(d, "input", function)}
	p.keys.Type = typeOf[K](d, "key")
	p.context.declare(d, "output")
	p.context.key = p.key
	p.outputs = append([]output{&p.context.Emitter}, p.sideOutputs...)
	d.Input, d.Key, d.Output = p.onLeft.shape, p.keys.Type.Shape(), p.context.columns.Type.Shape()
	p.readsKey = len(d.Key.Fields) > 0

	var fits bool
	if p.onTimer, fits = p.anyOnTimer.(func(Timer, *Context[K, Out]) error); d.HasTimers && !fits {
		d.refuse("its OnTimer function must take the same context, %T", &p.context)
	}
	if p.onRight, fits = p.anyOnRight.(handler[K, Out]); d.Right != nil && !fits {
		d.refuse("its OnRight function must take the same context, %T", &p.context)
	}
	d.Run = p.run
}

// OnTimer names the function that a process function's timers call.
func OnTimer[K, Out any](function func(Timer, *Context[K, Out]) error) Option {
	return func(d *declaration) {
		d.require(wire.Process, "OnTimer", "Process")
		d.process.anyOnTimer, d.HasTimers = function, true
	}
}

// OnRight names the function for the records of a process function's second input.
func OnRight[Right, K, Out any](function func(Right, *Context[K, Out]) error) Option {
	return func(d *declaration) {
		d.require(wire.Process, "OnRight", "Process")
		onRight := newHandler(d, "right input", function)
		d.process.anyOnRight, d.Right = onRight, &onRight.shape
	}
}

// SideOutput makes an emitter a process function's side output, which a step reads as ID.NAME.
func SideOutput[T any](name string, emitter *Emitter[T]) Option {
	return func(d *declaration) {
		d.require(wire.Process, "SideOutput", "Process")
		isTaken := func(other wire.SideOutput) bool { return other.Name == name }
		if slices.ContainsFunc(d.SideOutputs, isTaken) || slices.Contains(d.process.sideOutputs, output(emitter)) {
			d.refuse("the side output `%s` is declared twice", name)
		}
		emitter.declare(d, "side output `"+name+"`")
		d.SideOutputs = append(d.SideOutputs, wire.SideOutput{Name: name, Shape: emitter.columns.Type.Shape()})
		d.process.sideOutputs = append(d.process.sideOutputs, emitter)
	}
}

// State gives a process function a pointer to a [ValueState], [ListState], [MapState] or [BroadcastState]. Checkpoints
// hold it under this name.
func State(name string, state AnyState) Option {
	return func(d *declaration) {
		d.require(wire.Process, "State", "Process")
		isTaken := func(other wire.State) bool { return other.Name == name }
		if slices.ContainsFunc(d.States, isTaken) || slices.Contains(d.process.states, state) {
			d.refuse("the state `%s` is declared twice", name)
		}
		d.States = append(d.States, state.declare(d, name))
		d.process.states = append(d.process.states, state)
	}
}

// processParts is what options add to a process function, before its own types are known.
type processParts struct {
	anyOnTimer, anyOnRight any
	sideOutputs            []output
	states                 []AnyState
}

// handler runs the function for one input's rows, which must come in order.
type handler[K, Out any] struct {
	shape wire.Shape
	run   func(input *wire.Batch, row int, context *Context[K, Out]) error
}

func newHandler[In, K, Out any](d *declaration, role string, handle func(In, *Context[K, Out]) error) handler[K, Out] {
	t, group := typeOf[In](d, role), make([]In, groupRows)
	return handler[K, Out]{t.Shape(), func(input *wire.Batch, row int, context *Context[K, Out]) error {
		if row%groupRows == 0 {
			layout.Read(t, input, row, group[:min(groupRows, input.Rows-row)])
		}
		return handle(group[row%groupRows], context)
	}}
}

// The functions that the host calls. A batch comes as three words: its rows, and its columns' address and count.

//lint:file-ignore U1000 staticcheck does not know that go:wasmexport is a use.

package abi

import (
	"slices"
	"unsafe"

	"weir/internal/memory"
	"weir/internal/wire"
)

// opened is the one function that this instance serves.
var opened *wire.Function

func ok() words     { return words{0} }
func failed() words { return words{1} }

func begin() {
	memory.BeginCall()
	clear(lent)
	lent = lent[:0]
}

// end gives the address of a result, which may be as long as the longest of the contract.
func end(result words) uint32 {
	memory.EndCall()
	return lend(slices.Grow(result, 8))
}

func run(call wire.Call) wire.Outcome {
	begin()
	return opened.Run(&call)
}

func endHook(err *wire.Error) uint32 {
	if err != nil {
		return end(failed().error(*err))
	}
	return end(ok())
}

func endRows(outcome wire.Outcome) uint32 {
	return end(list(words{}.number(outcome.Consumed).output(outcome.Output), outcome.Failures, words.failure))
}

func describe(add func(words, *wire.Function) words, first, last wire.FunctionKind) uint32 {
	begin()
	if len(wire.Functions) == 0 {
		Refuse("has none: register them in `func init`, since `main` never runs")
	}
	trapIfRefused()
	isOther := func(function *wire.Function) bool { return function.Kind < first || function.Kind > last }
	return end(list(nil, slices.DeleteFunc(slices.Clone(wire.Functions), isOther), add))
}

//go:wasmexport weir:functions/module@0.1.0#describe
func describePlain() uint32 { return describe(words.signature, wire.Map, wire.Migrate) }

//go:wasmexport weir:functions/process@0.1.0#describe
func describeProcesses() uint32 { return describe(words.processSignature, wire.Process, wire.Window) }

//go:wasmexport weir:functions/source@0.1.0#describe
func describeSources() uint32 { return describe(words.sourceSignature, wire.Source, wire.Source) }

//go:wasmexport weir:functions/sink@0.1.0#describe
func describeSinks() uint32 { return describe(words.sinkSignature, wire.Sink, wire.Sink) }

//go:wasmexport weir:functions/module@0.1.0#open
func open(name, nameLength, rows, columns, count, subtask, subtasks uint32) uint32 {
	begin()
	for _, function := range wire.Functions {
		if function.Name == string(memory.View[byte](name, nameLength)) {
			opened = function
			return endHook(opened.Open(batch(rows, columns, count), int(subtask), int(subtasks)))
		}
	}
	return endHook(&wire.Error{Message: "no such function"})
}

//go:wasmexport weir:functions/module@0.1.0#close
func closeFunction() uint32 {
	begin()
	return endHook(opened.Close())
}

//go:wasmexport weir:functions/transform@0.1.0#apply
func apply(rows, columns, count uint32) uint32 {
	return endRows(run(wire.Call{Input: batch(rows, columns, count)}))
}

//go:wasmexport weir:functions/transform@0.1.0#partition
func partition(rows, columns, count, partitions uint32) uint32 {
	return endRows(run(wire.Call{Input: batch(rows, columns, count), Partitions: int(partitions)}))
}

//go:wasmexport weir:functions/fold@0.1.0#reduce
func reduce(storedRows, storedColumns, storedCount, rows, columns, count, slots, slotBytes uint32) uint32 {
	return endRows(run(wire.Call{
		Stored: batch(storedRows, storedColumns, storedCount),
		Input:  batch(rows, columns, count),
		Slots:  indices(slots, slotBytes),
	}))
}

//go:wasmexport weir:functions/fold@0.1.0#accumulate
func accumulate(
	storedRows, storedColumns, storedCount, rows, columns, count uint32,
	accumulators, slots, slotBytes, sources, sourceBytes uint32,
) uint32 {
	outcome := run(wire.Call{
		Stored:       batch(storedRows, storedColumns, storedCount),
		Input:        batch(rows, columns, count),
		IsAccumulate: true,
		Accumulators: int(accumulators),
		Slots:        indices(slots, slotBytes),
		Sources:      indices(sources, sourceBytes),
	})
	if len(outcome.Failures) > 0 {
		return end(failed().failure(outcome.Failures[0]))
	}
	return end(ok().batch(outcome.Records))
}

//go:wasmexport weir:functions/process@0.1.0#run
func process(events, eventBytes, keyRows, keyColumns, keyCount, rows, columns, count uint32, now int64) uint32 {
	outcome := run(wire.Call{
		Events: memory.View[wire.Event](events, eventBytes/uint32(unsafe.Sizeof(wire.Event{}))),
		Stored: batch(keyRows, keyColumns, keyCount),
		Input:  batch(rows, columns, count),
		Now:    now,
	})
	if len(outcome.Failures) > 0 {
		return end(failed().failure(outcome.Failures[0]))
	}
	outputs := append([]wire.Output{outcome.Output}, outcome.SideOutputs...)
	return end(list(ok().number(outcome.Consumed), outputs, words.output).bytes(outcome.Changes))
}

//go:wasmexport weir:functions/source@0.1.0#read
func read(rows, columns, count uint32) uint32 {
	outcome := run(wire.Call{Input: batch(rows, columns, count)})
	if len(outcome.Failures) > 0 {
		return endHook(&outcome.Failures[0].Error)
	}
	return end(ok().batch(outcome.Records).batch(outcome.Position))
}

//go:wasmexport weir:functions/sink@0.1.0#write
func write(rows, columns, count uint32) uint32 {
	return end(list(nil, run(wire.Call{Input: batch(rows, columns, count)}).Failures, words.failure))
}

//go:wasmexport weir:functions/sink@0.1.0#flush
func flush() uint32 {
	begin()
	return endHook(opened.Flush())
}

// The loop over a batch that all functions of single rows share.

package weir

import (
	"slices"

	"weir/internal/layout"
	"weir/internal/wire"
)

const (
	// A call ends early once it has this much output, so that batches stay in the processor's cache.
	outputBytes = 256 << 10
	// Rows are read and written in groups of at most so many, and of about so much output.
	groupRows  = 64
	groupBytes = 32 << 10
)

// pace sizes the groups. They start small, since nothing tells how much output a row will give.
type pace struct{ rows, size int }

// next says how many rows to take, given the size of the call's output so far.
func (p *pace) next(size int) int {
	if size-p.size > groupBytes {
		p.rows = max(p.rows/4, 1)
	} else {
		p.rows = min(2*p.rows+1, groupRows)
	}
	p.size = size
	return p.rows
}

// loop runs a function over batches. Each kind has its own innermost loop, so that a row costs only the user's call.
type loop[In, Out any] struct {
	input *layout.Type
	out   Emitter[Out]
	// group holds the rows from first on, and at is the one of them that is being worked on.
	group     []In
	first, at int
	// results is where a function that gives one record for each row puts that of each row of the group.
	results []Out
	pace    pace
	// stopsAtMisfit says that later rows build on a row's output, so they must be run again if that does not fit.
	stopsAtMisfit bool
}

func newLoop[In, Out any](d *declaration) *loop[In, Out] {
	l := &loop[In, Out]{input: typeOf[In](d, "input"), group: make([]In, groupRows)}
	l.out.declare(d, "output")
	d.Input, d.Output = l.input.Shape(), l.out.columns.Type.Shape()
	return l
}

// run has work deal with the rest of each group. When that fails, the row `at` has failed, and work is called again.
func (l *loop[In, Out]) run(input *wire.Batch, work func() error) wire.Outcome {
	var failures []wire.Failure
	firstMisfit := input.Rows
	misfit := func(row int, err error) {
		failures, firstMisfit = append(failures, failure(row, err)), min(firstMisfit, row)
	}
	l.first, l.pace.size = 0, 0
	for size := 0; l.first < input.Rows && size < outputBytes; size = l.out.size() {
		l.group = l.group[:min(l.pace.next(size), input.Rows-l.first)]
		layout.Read(l.input, input, l.first, l.group)
		for l.at = 0; l.at < len(l.group); l.at++ {
			start := l.at
			err := guarded(work)
			if l.results != nil {
				l.out.emitOneEach(l.first+start, l.results[start:l.at])
			}
			if err != nil {
				l.out.takeBack()
				failures = append(failures, failure(l.first+l.at, err))
			}
		}
		l.out.write(misfit)
		l.first += len(l.group)
		if l.stopsAtMisfit && firstMisfit < l.first {
			l.out.keepBefore(firstMisfit)
			failures = slices.DeleteFunc(failures, func(failed wire.Failure) bool { return failed.Row > firstMisfit })
			l.first = firstMisfit + 1
			break
		}
	}
	l.pace.next(l.out.size())
	slices.SortFunc(failures, func(a, b wire.Failure) int { return a.Row - b.Row })
	outcome := wire.Outcome{Consumed: l.first, Output: l.out.finish(), Failures: failures}
	if l.results != nil && len(failures) == 0 {
		outcome.Parents = nil
	}
	return outcome
}

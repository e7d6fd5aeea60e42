// Calls registered functions as the host does, with no WebAssembly.

package weir

import (
	"reflect"
	"strings"
	"testing"

	"weir/internal/layout"
	"weir/internal/wire"
)

// registered gives the function that register adds.
func registered(register func()) *wire.Function {
	defer func() { wire.Functions = nil }()
	register()
	return wire.Functions[0]
}

func batchOf[T any](values ...T) wire.Batch {
	builder := layout.NewBuilder(storedType[T](new(declaration), "test"))
	if err := layout.Write(builder, values); err != nil {
		panic(err)
	}
	return builder.Finish()
}

func valuesOf[T any](batch wire.Batch) []T {
	values := make([]T, batch.Rows)
	layout.Read(storedType[T](new(declaration), "test"), &batch, 0, values)
	return values
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// expectFailures checks that just these rows have failed, each with a message that holds its text.
func expectFailures(t *testing.T, outcome wire.Outcome, texts map[int]string) {
	t.Helper()
	expect(t, len(outcome.Failures), len(texts))
	for i, failed := range outcome.Failures {
		text, isExpected := texts[failed.Row]
		if !isExpected || !strings.Contains(failed.Message, text) || i > 0 && outcome.Failures[i-1].Row >= failed.Row {
			t.Errorf("unexpected failure %+v", failed)
		}
	}
}

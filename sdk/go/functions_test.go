package weir

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"weir/internal/wire"
)

type note struct{ Text string }

func TestAFlatMapTakesBackTheRecordsOfARowThatFails(t *testing.T) {
	function := registered(func() {
		FlatMap("f", func(line string, out *Emitter[note]) error {
			for _, word := range strings.Fields(line) {
				switch word {
				case "error":
					return errors.New("no")
				case "panic":
					panic("never")
				}
				out.Emit(note{word[:1]})
			}
			return nil
		})
	})
	outcome := function.Run(&wire.Call{Input: batchOf("a b", "c é", "d error", "", "e panic", "f")})
	expect(t, valuesOf[note](outcome.Records), []note{{"a"}, {"b"}, {"f"}})
	expect(t, outcome.Parents, []uint32{0, 0, 5})
	expectFailures(t, outcome, map[int]string{1: "the field `text` is not valid UTF-8", 2: "no", 4: "panic: never"})
}

func TestARecordMayBeChangedAfterItIsEmitted(t *testing.T) {
	function := registered(func() {
		FlatMap("f", func(start int, out *Emitter[[]*int]) error {
			list := []*int{&start}
			out.Emit(list)
			start++
			out.Emit(list)
			list[0] = nil
			return nil
		})
	})
	expect(t, valuesOf[[]int](function.Run(&wire.Call{Input: batchOf(7)}).Records), [][]int{{7}, {8}})
}

func TestACallStopsOnceItsOutputIsLarge(t *testing.T) {
	function := registered(func() {
		Map("f", func(size int) (string, error) { return strings.Repeat("x", size), nil })
	})
	outcome := function.Run(&wire.Call{Input: batchOf(outputBytes, outputBytes, outputBytes)})
	expect(t, []int{outcome.Consumed, outcome.Records.Rows}, []int{1, 1})
	expect(t, function.Run(&wire.Call{Input: batchOf(make([]int, 1000)...)}).Consumed, 1000)
}

func TestAPartitionIsNeverWrappedIntoRange(t *testing.T) {
	function := registered(func() { Partition("f", func(key, _ int) (int, error) { return key, nil }) })
	outcome := function.Run(&wire.Call{Input: batchOf(1<<32, 1, -1), Partitions: 2})
	expect(t, valuesOf[int32](outcome.Records), []int32{1})
	expectFailures(t, outcome, map[int]string{0: "partition 4294967296", 2: "from 0 to 1"})
}

func TestATemporaryErrorStaysSoWhenItIsWrapped(t *testing.T) {
	cause := errors.New("down")
	wrapped := fmt.Errorf("asking: %w", Temporary(cause))
	expect(t, failure(0, wrapped).Error, wire.Error{Message: "asking: down", Temporary: true})
	expect(t, []bool{errors.Is(wrapped, cause), IsTemporary(cause), Temporary(nil) == nil}, []bool{true, false, true})
}

func TestASourceEndsWithItsLastRecords(t *testing.T) {
	function := registered(func() {
		Source("f", func(last *int, out *Emitter[string]) (int, error) {
			out.Emit(fmt.Sprint(last != nil))
			if last != nil {
				return 0, ErrEnded
			}
			return 5, nil
		})
	})
	first := function.Run(&wire.Call{})
	expect(t, valuesOf[string](first.Records), []string{"false"})
	expect(t, valuesOf[int](first.Position), []int{5})
	last := function.Run(&wire.Call{Input: batchOf(5)})
	expect(t, valuesOf[string](last.Records), []string{"true"})
	expect(t, last.Position.Rows, 0)
}

func TestAMistakeInADeclarationSaysWhereAndWhat(t *testing.T) {
	same := func(number int) (int, error) { return number, nil }
	handler := func(int, *Context[NoKey, int]) error { return nil }
	var state ValueState[int]
	for fault, register := range map[string]func(){
		"the value has the type uint8": func() { Map("f", func(int) (uint8, error) { return 0, nil }) },
		"pass records by value":        func() { Sink("f", func(*note) error { return nil }) },
		"another function has":         func() { Map("f", same); Key("f", same) },
		"pointer to a struct":          func() { Map("f", same, Config(new(int))) },
		"only for weir.Process":        func() { Map("f", same, State("s", &state)) },
		"`t` is declared twice":        func() { Process("f", handler, State("s", &state), State("t", &state)) },
		"must take the same context": func() {
			Process("f", handler, OnTimer(func(Timer, *Context[string, int]) error { return nil }))
		},
	} {
		message := fmt.Sprint(guarded(func() error { registered(register); return nil }))
		if !strings.Contains(message, fault) || !strings.Contains(message, "functions_test.go:") {
			t.Errorf("%q lacks %q or the place", message, fault)
		}
	}
}

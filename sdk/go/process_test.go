package weir

import (
	"testing"
	"time"

	"weir/internal/wire"
)

func TestATimerThatIsSetStopsTheCallBeforeItIsDue(t *testing.T) {
	function := registered(func() {
		Process("f", func(millis int64, cx *Context[NoKey, int]) error {
			cx.SetTimer(EventTimer(time.UnixMilli(millis)))
			return nil
		}, OnTimer(func(Timer, *Context[NoKey, int]) error { return nil }))
	})
	events := []wire.Event{{Time: 1}, {Time: 5, Watermark: 4}, {Time: 9, Watermark: 8}}
	outcome := function.Run(&wire.Call{Events: events, Stored: wire.Batch{Rows: 1}, Input: batchOf(6, 20, 20)})
	expect(t, outcome.Consumed, 2)
	expect(t, outcome.Changes[:18], []byte{byte(editSetTimer), 0, 0, 0, 0, 0, 8, 0, 0, 0, 6, 0, 0, 0, 0, 0, 0, 0})
}

func TestTheFirstEventThatFailsUndoesTheCall(t *testing.T) {
	var state ValueState[string]
	var side Emitter[string]
	function := registered(func() {
		Process("f", func(act string, cx *Context[NoKey, int]) error {
			switch act {
			case "emit":
				side.Emit("\xff")
			case "store":
				state.Set("\xff")
			case "timer":
				cx.SetTimer(EventTimer(cx.Now()))
			}
			return nil
		}, State("last", &state), SideOutput("side", &side))
	})
	run := func(acts ...string) wire.Outcome {
		events := make([]wire.Event, len(acts))
		return function.Run(&wire.Call{Events: events, Stored: batchOf(""), Input: batchOf(acts...)})
	}
	expectFailures(t, run("", "emit", "store"), map[int]string{1: "the value is not valid UTF-8"})
	expectFailures(t, run("", "store", "emit"), map[int]string{1: "in the state `last`"})
	expectFailures(t, run("timer"), map[int]string{0: "no weir.OnTimer"})
	expect(t, run("").SideOutputs[0].Records.Rows, 0)
}

func TestStateHandsOutCopies(t *testing.T) {
	var state ValueState[[]int]
	put := []int{1}
	state.Set(put)
	got, _ := state.Get()
	put[0], got[0] = 2, 3
	got, _ = state.Get()
	expect(t, got, []int{1})
}

func TestAMapGivesItsEntriesInTheOrderOfTheirKeys(t *testing.T) {
	type place struct {
		Row  int
		Name string
	}
	var state MapState[place, bool]
	for _, key := range []place{{256, "a"}, {1, "b"}, {-1, "z"}, {1, "ab"}, {0, ""}} {
		state.Set(key, true)
	}
	state.Delete(place{})
	var keys []place
	for key := range state.All() {
		keys = append(keys, key)
	}
	expect(t, keys, []place{{-1, "z"}, {1, "ab"}, {1, "b"}, {256, "a"}})
}

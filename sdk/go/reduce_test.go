package weir

import (
	"errors"
	"testing"
	"time"

	"weir/internal/wire"
)

// sumInPlace spoils both of its arguments, and only then fails for a 0.
func sumInPlace(total, next []int) ([]int, error) {
	added := next[0]
	total[0], next[0] = total[0]+added, -1000
	if added == 0 {
		total[0] = -1000
		return nil, errors.New("zero")
	}
	return total, nil
}

// initials cuts a letter of two bytes in half.
func initials(total, next string) (string, error) { return total + next[:1], nil }

func TestAReducerThatFailsLeavesItsTotal(t *testing.T) {
	function := registered(func() { Reduce("f", sumInPlace) })
	outcome := function.Run(&wire.Call{
		Stored: batchOf([]int{10}),
		Input:  batchOf([]int{1}, []int{2}, []int{0}, []int{0}, []int{3}, []int{4}),
		Slots:  []uint32{0, 2, 0, 2, 0, 2},
	})
	expect(t, valuesOf[[]int](outcome.Records), [][]int{{11}, {2}, {14}, {6}})
	expect(t, outcome.Parents, []uint32{0, 1, 4, 5})
	expectFailures(t, outcome, map[int]string{2: "zero", 3: "zero"})
}

func TestNothingBuildsOnATotalThatDoesNotFit(t *testing.T) {
	function := registered(func() { Reduce("f", initials) })
	outcome := function.Run(&wire.Call{Input: batchOf("a", "b", "c", "d", "é", "f"), Slots: make([]uint32, 6)})
	expect(t, valuesOf[string](outcome.Records), []string{"a", "ab", "abc", "abcd"})
	expect(t, outcome.Consumed, 5)
	expectFailures(t, outcome, map[int]string{4: "UTF-8"})
}

func TestStepsShareRowsAndAccumulatorsWithoutChangingThem(t *testing.T) {
	function := registered(func() { Reduce("f", sumInPlace) })
	call := wire.Call{Stored: batchOf([]int{100}), Input: batchOf([]int{1}, []int{10}, []int{0}), IsAccumulate: true}
	call.Accumulators, call.Slots, call.Sources = 2, []uint32{1, 0, 1, 0, 0}, []uint32{0, 0, 1, 4, 1}
	expect(t, valuesOf[[]int](function.Run(&call).Records), [][]int{{122}, {11}})
	call.Sources[2] = 2
	expectFailures(t, function.Run(&call), map[int]string{2: "zero"})
}

func TestTheStepWhoseTotalDoesNotFitIsTheOneThatFails(t *testing.T) {
	function := registered(func() { Reduce("f", initials) })
	call := wire.Call{Input: batchOf("a", "é", "c"), IsAccumulate: true, Accumulators: 1}
	call.Slots, call.Sources = []uint32{0, 0, 0}, []uint32{0, 1, 2}
	expectFailures(t, function.Run(&call), map[int]string{1: "UTF-8"})
}

func TestATotalThatDoesNotFitFailsThoughTheNextStepWouldDropIt(t *testing.T) {
	function := registered(func() { Reduce("f", func(_, next string) (string, error) { return next[:1], nil }) })
	call := wire.Call{Input: batchOf("a", "é", "c"), IsAccumulate: true, Accumulators: 1}
	call.Slots, call.Sources = []uint32{0, 0, 0}, []uint32{0, 1, 2}
	expectFailures(t, function.Run(&call), map[int]string{1: "UTF-8"})
}

func TestTotalsThatAreMadeInOneBufferStayApart(t *testing.T) {
	buffer := make([]int, 0, 8)
	join := func(total, next []int) ([]int, error) { return append(append(buffer[:0], total...), next...), nil }
	function := registered(func() { Reduce("f", join) })
	call := wire.Call{Input: batchOf([]int{1}, []int{2}), IsAccumulate: true, Accumulators: 2}
	call.Slots, call.Sources = []uint32{0, 0, 1, 1}, []uint32{0, 0, 1, 1}
	expect(t, valuesOf[[]int](function.Run(&call).Records), [][]int{{1, 1}, {2, 2}})
}

func TestATotalsTimeIsInMillisecondsAfterEachStep(t *testing.T) {
	tick := func(total, _ time.Time) (time.Time, error) { return total.Add(600 * time.Microsecond), nil }
	function, start := registered(func() { Reduce("f", tick) }), time.UnixMilli(5).UTC()
	outcome := function.Run(&wire.Call{Input: batchOf(start, start, start), Slots: make([]uint32, 3)})
	expect(t, valuesOf[time.Time](outcome.Records), []time.Time{start, start, start})
}

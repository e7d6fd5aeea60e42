package main

import (
	"slices"
	"testing"

	"weir"
)

func TestSplitGivesWordsInLowerCase(t *testing.T) {
	var out weir.Emitter[Count]
	if err := split(" The  weir ", &out); err != nil {
		t.Fatal(err)
	}
	if got, want := out.Emitted(), []Count{{"the", 1}, {"weir", 1}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAddSumsCounts(t *testing.T) {
	if got, err := add(Count{"weir", 2}, Count{"weir", 1}); err != nil || got != (Count{"weir", 3}) {
		t.Errorf("got %v, %v", got, err)
	}
}

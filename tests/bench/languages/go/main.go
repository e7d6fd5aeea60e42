// The benchmark's word count, written as a user would.
package main

import (
	"strings"

	"weir"
)

func init() {
	weir.FlatMap("split", split)
	weir.Reduce("add_counts", addCounts)
}

func main() {}

type Count struct {
	Word string
	N    int64
}

func split(line string, out *weir.Emitter[Count]) error {
	for word := range strings.FieldsSeq(line) {
		out.Emit(Count{Word: word, N: 1})
	}
	return nil
}

func addCounts(total, next Count) (Count, error) {
	total.N += next.N
	return total, nil
}

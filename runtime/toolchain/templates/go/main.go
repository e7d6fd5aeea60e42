// The functions that job.yaml names.
package main

import (
	"strings"

	"weir"
)

func init() {
	weir.FlatMap("split", split)
	weir.Reduce("add", add)
}

// Weir calls the functions above, and never this.
func main() {}

// Count is a record with the fields `word` and `n`.
type Count struct {
	Word string
	N    int64
}

func split(line string, out *weir.Emitter[Count]) error {
	for word := range strings.FieldsSeq(strings.ToLower(line)) {
		out.Emit(Count{Word: word, N: 1})
	}
	return nil
}

func add(total, next Count) (Count, error) {
	total.N += next.N
	return total, nil
}

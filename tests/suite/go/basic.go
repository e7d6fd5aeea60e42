// The functions of every SDK.

package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"weir"
)

func init() {
	var bounds Bounds
	var labeller Labeller
	weir.Map("echo", echo[Whole])
	weir.Map("echo_sparse", echo[Sparse])
	weir.Map("negate", negate)
	weir.Map("parse", parse)
	weir.Filter("is_even", func(number int64) (bool, error) { return number%2 == 0, nil })
	weir.Filter("within", bounds.hold, weir.Config(&bounds))
	weir.FlatMap("words", words)
	weir.FlatMap("copies", copies)
	weir.Reduce("add", add)
	weir.Reduce("concatenate", concatenate)
	weir.Key("last_digit", func(number int64) (int64, error) { return remainder(number, 10), nil })
	weir.Partition("by_remainder", byRemainder)
	weir.Map("label", labeller.label,
		weir.Config(&labeller.config), weir.OnOpen(labeller.open), weir.OnClose(labeller.close))
}

func echo[T any](record T) (T, error) { return record, nil }

func negate(number int64) (int64, error) {
	if number == math.MinInt64 {
		return 0, errors.New("cannot negate")
	}
	return -number, nil
}

func parse(text string) (int64, error) {
	switch {
	case text == "later":
		return 0, weir.Temporary(errors.New("try later"))
	case text == "crash":
		panic("crashed on purpose")
	case text == "" || len(text) > 9 || strings.Trim(text, "0123456789") != "":
		return 0, fmt.Errorf("not a number: %s", text)
	}
	return strconv.ParseInt(text, 10, 64)
}

type Bounds struct {
	Least int64
	Most  *int64
}

func (b *Bounds) hold(number int64) (bool, error) {
	return number >= b.Least && (b.Most == nil || number <= *b.Most), nil
}

func words(line string, out *weir.Emitter[Count]) error {
	for word := range strings.SplitSeq(line, " ") {
		if word == "!" {
			return errors.New("bad word")
		} else if word != "" {
			out.Emit(Count{word, 1})
		}
	}
	return nil
}

func copies(number int64, out *weir.Emitter[int64]) error {
	for range number {
		out.Emit(number)
	}
	return nil
}

func add(total, next Count) (Count, error) {
	if next.N < 0 {
		return total, errors.New("negative count")
	}
	return Count{total.Word, total.N + next.N}, nil
}

func concatenate(total, next Note) (Note, error) {
	return Note{total.Word, total.Text + next.Text}, nil
}

func remainder(number, divisor int64) int64 { return (number%divisor + divisor) % divisor }

func byRemainder(key int64, partitions int) (int, error) {
	return int(remainder(key, int64(partitions))), nil
}

type Labeller struct {
	config  struct{ Prefix string }
	subtask weir.Subtask
	seen    int
}

func (l *Labeller) open(subtask weir.Subtask) error {
	if l.config.Prefix == "" {
		return errors.New("empty prefix")
	}
	l.subtask = subtask
	return nil
}

func (l *Labeller) label(number int64) (string, error) {
	l.seen++
	return fmt.Sprintf("%s %d/%d %d", l.config.Prefix, l.subtask.Index, l.subtask.Count, number), nil
}

func (l *Labeller) close() error {
	fmt.Println("closed after", l.seen)
	return nil
}

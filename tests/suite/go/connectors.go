// A source and a sink.

package main

import (
	"cmp"
	"errors"
	"fmt"

	"weir"
)

func init() {
	var counter Counter
	var collector Collector
	weir.Source("count_up", counter.read, weir.Config(&counter.config), weir.OnOpen(counter.open))
	weir.Sink("collect", collector.hold, weir.OnFlush(collector.deliver))
}

type Counter struct {
	config      struct{ To int64 }
	first, step int64
}

func (c *Counter) open(subtask weir.Subtask) error {
	c.first, c.step = int64(cmp.Or(subtask.Index, subtask.Count)), int64(subtask.Count)
	return nil
}

func (c *Counter) read(last *int64, out *weir.Emitter[int64]) (int64, error) {
	number := c.first - c.step
	if last != nil {
		number = *last
	}
	for range 100 {
		if number += c.step; number > c.config.To {
			return 0, weir.ErrEnded
		}
		out.Emit(number)
	}
	return number, nil
}

type Collector struct{ held []int64 }

func (c *Collector) hold(number int64) error {
	if number == 13 {
		panic("crashed on purpose")
	} else if number < 0 {
		return errors.New("negative value")
	}
	c.held = append(c.held, number)
	return nil
}

func (c *Collector) deliver() error {
	for _, number := range c.held {
		fmt.Println("delivered", number)
	}
	c.held = c.held[:0]
	return nil
}

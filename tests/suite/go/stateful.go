// Broadcast state, a side output, a window function and a migration.

package main

import (
	"time"

	"weir"
)

func init() {
	var s Scaler
	weir.Process("scale", s.scale, weir.OnRight(s.learn),
		weir.State("factors", &s.factors), weir.SideOutput("unknown", &s.unknown))
	weir.Window("summarise", summarise)
	weir.Migrate("to_count", func(note Note) (Count, error) { return Count{note.Word, int64(len(note.Text))}, nil })
}

type Scaler struct {
	factors weir.BroadcastState[string, int64]
	unknown weir.Emitter[string]
}

func (s *Scaler) scale(count Count, cx *weir.Context[weir.NoKey, Count]) error {
	if factor, ok := s.factors.Get(count.Word); ok {
		cx.Emit(Count{count.Word, count.N * factor})
	} else {
		s.unknown.Emit(count.Word)
	}
	return nil
}

func (s *Scaler) learn(factor Count, _ *weir.Context[weir.NoKey, Count]) error {
	s.factors.Set(factor.Word, factor.N)
	return nil
}

type Summary struct {
	Word       string
	Start, End time.Time
	Counts     []int64
}

func summarise(window weir.Fired[string], counts []Count, out *weir.Emitter[Summary]) error {
	summary := Summary{Word: window.Key, Start: window.Start, End: window.End}
	for _, count := range counts {
		summary.Counts = append(summary.Counts, count.N)
	}
	out.Emit(summary)
	return nil
}

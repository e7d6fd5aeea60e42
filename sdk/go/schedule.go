// What a call's changes to timers mean for its later events.

package weir

import (
	"math"

	"weir/internal/wire"
)

type keyedTimer struct {
	Timer
	slot uint32
}

type schedule struct {
	// deleted has the timers that may be among the events, and must no longer fire.
	deleted map[keyedTimer]bool
	// No timer among the events is later than this.
	latest int64
	// The time of the earliest event-time timer that has been set, and the least watermark that would fire one.
	earliest, firedBy int64
	hasNew            bool
}

func newSchedule(events []wire.Event) schedule {
	s := schedule{map[keyedTimer]bool{}, math.MinInt64, math.MaxInt64, math.MaxInt64, false}
	for _, event := range events {
		if event.Cause >= wire.EventTimer {
			s.latest = max(s.latest, event.Time)
		}
	}
	return s
}

func (s *schedule) note(event *wire.Event, edit timerEdit) {
	if timer := (keyedTimer{edit.Timer, event.Slot}); !edit.isSet && edit.millis <= s.latest {
		s.deleted[timer] = true
	} else if len(s.deleted) > 0 {
		delete(s.deleted, timer)
	}
	if edit.isSet && edit.IsEventTime() {
		firedBy := edit.millis
		if event.Cause != wire.EventTimer {
			// One that a record sets in the past waits for the next watermark, as in Flink.
			firedBy = max(firedBy, afterWatermark(event))
		}
		s.earliest, s.firedBy, s.hasNew = min(s.earliest, edit.millis), min(s.firedBy, firedBy), true
	}
}

// comesBefore says whether a timer that has been set in this call must fire before an event.
func (s *schedule) comesBefore(event *wire.Event) bool {
	return s.hasNew && s.firedBy <= event.Watermark && (event.Cause != wire.EventTimer || s.earliest < event.Time)
}

func (s *schedule) isDeleted(event *wire.Event) bool {
	return len(s.deleted) > 0 && s.deleted[keyedTimer{Timer{event.Cause, event.Time}, event.Slot}]
}

func afterWatermark(event *wire.Event) int64 { return min(event.Watermark, math.MaxInt64-1) + 1 }

// moment says when an event happens in event time.
func moment(event *wire.Event) int64 {
	if event.Cause == wire.ProcessingTimer {
		return afterWatermark(event)
	}
	return event.Time
}

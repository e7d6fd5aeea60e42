// What a process function has beside its state: its output, its key, the time and timers.

package weir

import (
	"math"
	"slices"
	"time"

	"weir/internal/layout"
	"weir/internal/wire"
)

// A Timer is a time at which a process function is called for a key. A key has at most one of each.
type Timer struct {
	cause  wire.Cause
	millis int64
}

// EventTimer fires when the watermark reaches a time.
func EventTimer(at time.Time) Timer { return newTimer(wire.EventTimer, at) }

// ProcessingTimer fires when the clock reaches a time.
func ProcessingTimer(at time.Time) Timer { return newTimer(wire.ProcessingTimer, at) }

func newTimer(cause wire.Cause, at time.Time) Timer {
	if !layout.IsTimestamp(at) {
		panic("a timer's time is out of a timestamp's range")
	}
	return Timer{cause, at.UnixMilli()}
}

// Time says when it fires.
func (t Timer) Time() time.Time { return layout.Time(t.millis) }

// IsEventTime says whether it goes by the watermark, and not by the clock.
func (t Timer) IsEventTime() bool { return t.cause == wire.EventTimer }

type timerEdit struct {
	Timer
	isSet bool
}

// Context is a process function's surroundings. K is its key, or [NoKey], and Out is what it emits.
type Context[K, Out any] struct {
	// What is emitted gets the event time of the current record or timer.
	Emitter[Out]
	key    func() K
	event  wire.Event
	now    int64
	timers []timerEdit
}

// NewContext makes a context for a test. Event time and the clock are at a time, and no watermark has come.
func NewContext[K, Out any](key K, at time.Time) *Context[K, Out] {
	event := wire.Event{Time: at.UnixMilli(), Watermark: math.MinInt64}
	return &Context[K, Out]{key: func() K { return key }, event: event, now: event.Time}
}

// Key gives the current key. A struct's fields are matched to key_by by position. It panics for a broadcast record.
func (c *Context[K, Out]) Key() K { return c.key() }

// Time gives the current record's event time, if its stream has any, or the current timer's time.
func (c *Context[K, Out]) Time() (at time.Time, ok bool) {
	if c.event.Time == math.MinInt64 {
		return time.Time{}, false
	}
	return layout.Time(c.event.Time), true
}

// Watermark gives the least timestamp before any has come, and the greatest once the input has ended.
func (c *Context[K, Out]) Watermark() time.Time { return layout.Time(c.event.Watermark) }

// InputHasEnded says whether every event-time timer is due. One that always sets the next must then stop.
func (c *Context[K, Out]) InputHasEnded() bool { return c.event.Watermark == math.MaxInt64 }

// Now reads the clock that processing-time timers go by.
func (c *Context[K, Out]) Now() time.Time { return layout.Time(c.now) }

// SetTimer sets a timer for the current key. The function needs [OnTimer].
func (c *Context[K, Out]) SetTimer(timer Timer) { c.timers = append(c.timers, timerEdit{timer, true}) }

// DeleteTimer deletes a timer of the current key, if it is set.
func (c *Context[K, Out]) DeleteTimer(timer Timer) {
	c.timers = append(c.timers, timerEdit{timer, false})
}

// Timers lists those that have been set and not deleted, for a test to look at.
func (c *Context[K, Out]) Timers() (set []Timer) {
	for _, edit := range c.timers {
		set = slices.DeleteFunc(set, func(timer Timer) bool { return timer == edit.Timer })
		if edit.isSet {
			set = append(set, edit.Timer)
		}
	}
	return set
}

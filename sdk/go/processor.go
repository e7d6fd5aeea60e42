// The loop that runs a process function over a call's rows and timers.

package weir

import (
	"encoding/binary"
	"errors"
	"slices"

	"weir/internal/layout"
	"weir/internal/wire"
)

const unchanged = -1

type processor[K, Out any] struct {
	*processParts
	onLeft, onRight handler[K, Out]
	onTimer         func(Timer, *Context[K, Out]) error
	context         Context[K, Out]
	outputs         []output
	keys            layout.Codec[K]
	readsKey        bool
	pace            pace

	call     *wire.Call
	schedule schedule
	changes  changes
	// The next event, and the next row of the input.
	at, row int
	// The latest event that has changed each key's state, and the one that has changed broadcast state.
	lastChanges      []int
	lastSharedChange int
}

func (p *processor[K, Out]) run(call *wire.Call) wire.Outcome {
	p.load(call)
	failedEvent, failed := len(call.Events), error(nil)
	fail := func(event int, err error) {
		if event < failedEvent {
			failedEvent, failed = event, err
		}
	}
	for size := 0; failed == nil && size < outputBytes && p.mayGoOn(); {
		end := p.at + p.pace.next(size)
		if err := guarded(func() error { return p.runUntil(end) }); err != nil {
			p.claim()
			fail(p.at, err)
		}
		size = 0
		for _, output := range p.outputs {
			output.write(fail)
			size += output.size()
		}
	}
	written := make([]wire.Output, len(p.outputs))
	for i, output := range p.outputs {
		written[i] = output.finish()
	}
	if failed != nil {
		return failedAt(failedEvent, failed)
	}
	p.flushStates()
	return wire.Outcome{Consumed: p.at, Output: written[0], SideOutputs: written[1:], Changes: p.changes.bytes}
}

func (p *processor[K, Out]) load(call *wire.Call) {
	p.call, p.schedule, p.changes.bytes = call, newSchedule(call.Events), p.changes.bytes[:0]
	p.at, p.row, p.pace.size, p.context.now = 0, 0, 0, call.Now
	p.lastChanges, p.lastSharedChange = slices.Grow(p.lastChanges[:0], call.Stored.Rows), unchanged
	for range call.Stored.Rows {
		p.lastChanges = append(p.lastChanges, unchanged)
	}
	columns := call.Stored.Columns[len(call.Stored.Columns)-len(p.states):]
	for i, state := range p.states {
		state.load(i, &columns[i], call.Stored.Rows)
	}
}

func (p *processor[K, Out]) mayGoOn() bool {
	return p.at < len(p.call.Events) && !p.schedule.comesBefore(&p.call.Events[p.at])
}

func (p *processor[K, Out]) runUntil(end int) (err error) {
	for ; p.at < end && p.mayGoOn(); p.at++ {
		event := &p.call.Events[p.at]
		p.context.event, p.context.timers, current = *event, p.context.timers[:0], cursor{slot: int(event.Slot)}
		switch {
		case event.Cause == wire.Left:
			err = p.onLeft.run(&p.call.Input, p.row, &p.context)
			p.row++
		case event.Cause == wire.Right:
			err = p.onRight.run(&p.call.Input, p.row, &p.context)
			p.row++
		case p.onTimer != nil && !p.schedule.isDeleted(event):
			err = p.onTimer(Timer{event.Cause, event.Time}, &p.context)
		}
		if err == nil {
			err = p.noteChanges(event)
		}
		if err != nil {
			return err
		}
		p.claim()
	}
	return nil
}

func (p *processor[K, Out]) claim() {
	for _, output := range p.outputs {
		output.claim(p.at)
	}
}

func (p *processor[K, Out]) noteChanges(event *wire.Event) error {
	if current.hasChangedShared && event.Cause != wire.Right {
		return errors.New("it changed broadcast state, which only a record of the broadcast input may")
	} else if len(p.context.timers) > 0 && p.onTimer == nil {
		return errors.New("it uses a timer, but has no weir.OnTimer")
	}
	last := &p.lastChanges[event.Slot]
	if current.hasChangedOwn && (*last == unchanged || moment(event) >= moment(&p.call.Events[*last])) {
		*last = p.at
	}
	if current.hasChangedShared {
		p.lastSharedChange = p.at
	}
	for _, timer := range p.context.timers {
		p.schedule.note(event, timer)
		edit := editDeleteTimer
		if timer.isSet {
			edit = editSetTimer
		}
		var millis [8]byte
		binary.LittleEndian.PutUint64(millis[:], uint64(timer.millis))
		p.changes.add(edit, int(timer.cause-wire.EventTimer), p.at, millis[:], nil)
	}
	return nil
}

func (p *processor[K, Out]) flushStates() {
	for _, state := range p.states {
		lastChanges := p.lastChanges
		if state.isShared() {
			lastChanges = []int{p.lastSharedChange}
		}
		for slot, event := range lastChanges {
			if event != unchanged {
				state.flush(slot, event, &p.changes)
			}
		}
	}
}

func (p *processor[K, Out]) key() (key K) {
	if !p.readsKey {
		return key
	}
	encoded := p.call.Stored.Columns[0].Span(current.slot)
	if len(encoded) == 0 {
		panic("a broadcast record has no key")
	}
	return p.keys.Key(encoded)
}

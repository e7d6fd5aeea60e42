//go:build wasip1

// Package wasi has the streams and the waiting that wasi:http and wasi:sockets share.
//
// Waiting holds up the whole instance, and so every goroutine.
package wasi

import (
	"errors"
	"io"
	"math"
	"os"
	"time"
	"unsafe"

	"weir/internal/memory"
)

// Result has room for what any import returns. A tag takes one byte, and what follows it is aligned to its own size.
type Result struct {
	_     [0]uint64
	Words [14]uint32
}

// Byte gives the byte at an offset.
func (r *Result) Byte(offset int) byte { return byte(r.Words[offset/4] >> (offset % 4 * 8)) }

// Failed says whether the outermost tag is that of an error.
func (r *Result) Failed() bool { return r.Byte(0) != 0 }

// Address is how an import takes a Result.
func (r *Result) Address() unsafe.Pointer { return unsafe.Pointer(r) }

//go:wasmimport wasi:io/poll@0.2.12 poll
//go:noescape
func poll(pollables *[2]uint32, count uint32, result unsafe.Pointer)

//go:wasmimport wasi:io/poll@0.2.12 [method]pollable.block
func block(pollable uint32)

//go:wasmimport wasi:io/poll@0.2.12 [resource-drop]pollable
func dropPollable(pollable uint32)

//go:wasmimport wasi:clocks/monotonic-clock@0.2.12 subscribe-duration
func subscribeDuration(nanoseconds uint64) uint32

//go:wasmimport wasi:io/error@0.2.12 [method]error.to-debug-string
//go:noescape
func describeError(err uint32, result unsafe.Pointer)

//go:wasmimport wasi:io/error@0.2.12 [resource-drop]error
func dropError(err uint32)

//go:wasmimport wasi:io/streams@0.2.12 [method]input-stream.read
//go:noescape
func read(stream uint32, length uint64, result unsafe.Pointer)

//go:wasmimport wasi:io/streams@0.2.12 [method]input-stream.subscribe
func subscribeInput(stream uint32) uint32

//go:wasmimport wasi:io/streams@0.2.12 [resource-drop]input-stream
func dropInput(stream uint32)

//go:wasmimport wasi:io/streams@0.2.12 [method]output-stream.check-write
//go:noescape
func checkWrite(stream uint32, result unsafe.Pointer)

//go:wasmimport wasi:io/streams@0.2.12 [method]output-stream.write
//go:noescape
func write(stream uint32, bytes *byte, length uint32, result unsafe.Pointer)

//go:wasmimport wasi:io/streams@0.2.12 [method]output-stream.flush
//go:noescape
func flush(stream uint32, result unsafe.Pointer)

//go:wasmimport wasi:io/streams@0.2.12 [method]output-stream.subscribe
func subscribeOutput(stream uint32) uint32

//go:wasmimport wasi:io/streams@0.2.12 [resource-drop]output-stream
func dropOutput(stream uint32)

// Wait waits until a pollable is ready, and drops it. A zero deadline is none.
func Wait(pollable uint32, deadline time.Time) error {
	defer dropPollable(pollable)
	if deadline.IsZero() {
		block(pollable)
		return nil
	}
	left := time.Until(deadline)
	if left <= 0 {
		return os.ErrDeadlineExceeded
	}
	var ready Result
	pollables := [2]uint32{pollable, subscribeDuration(uint64(left))}
	defer dropPollable(pollables[1])
	memory.BeforeImport()
	poll(&pollables, 2, ready.Address())
	if indices := memory.View[uint32](ready.Words[0], ready.Words[1]); len(indices) == 1 && indices[0] == 1 {
		return os.ErrDeadlineExceeded
	}
	return nil
}

// streamError takes the stream-error at a word of a result. One that says "closed" becomes closed.
func streamError(result *Result, word int, closed error) error {
	if result.Byte(4*word) != 0 {
		return closed
	}
	var text Result
	defer dropError(result.Words[word+1])
	memory.BeforeImport()
	describeError(result.Words[word+1], text.Address())
	return errors.New(string(memory.View[byte](text.Words[0], text.Words[1])))
}

// Input is an input-stream.
type Input struct {
	Handle   uint32
	Deadline time.Time
}

// Read waits for at least one byte.
func (in *Input) Read(into []byte) (int, error) {
	const most = 64 << 10
	for len(into) > 0 {
		var result Result
		memory.BeforeImport()
		read(in.Handle, uint64(min(len(into), most)), result.Address())
		if result.Failed() {
			return 0, streamError(&result, 1, io.EOF)
		} else if result.Words[2] > 0 {
			return copy(into, memory.View[byte](result.Words[1], result.Words[2])), nil
		} else if err := Wait(subscribeInput(in.Handle), in.Deadline); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

// Drop frees it.
func (in *Input) Drop() { dropInput(in.Handle) }

// Output is an output-stream.
type Output struct {
	Handle   uint32
	Deadline time.Time
}

// Write returns once the host has passed all of the bytes on.
func (out *Output) Write(bytes []byte) (written int, err error) {
	var result Result
	for written < len(bytes) {
		room, err := out.waitForRoom()
		if err != nil {
			return written, err
		}
		count := min(room, len(bytes)-written)
		if write(out.Handle, &bytes[written], uint32(count), result.Address()); result.Failed() {
			return written, streamError(&result, 1, io.ErrClosedPipe)
		}
		written += count
	}
	if flush(out.Handle, result.Address()); result.Failed() {
		return written, streamError(&result, 1, io.ErrClosedPipe)
	}
	_, err = out.waitForRoom()
	return written, err
}

func (out *Output) waitForRoom() (int, error) {
	for {
		var result Result
		if checkWrite(out.Handle, result.Address()); result.Failed() {
			return 0, streamError(&result, 2, io.ErrClosedPipe)
		} else if result.Words[3] > 0 {
			return math.MaxInt32, nil
		} else if result.Words[2] > 0 {
			return int(result.Words[2]), nil
		} else if err := Wait(subscribeOutput(out.Handle), out.Deadline); err != nil {
			return 0, err
		}
	}
}

// Drop frees it.
func (out *Output) Drop() { dropOutput(out.Handle) }

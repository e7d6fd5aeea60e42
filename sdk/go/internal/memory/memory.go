//go:build wasip1

// Package memory is where the host puts what it hands to the module.
//
// The host allows no import while it asks for memory, and Go's allocator may start the collector, which reads the
// clock. So this memory lies outside Go's heap, and what must outlive a call is copied.
package memory

import (
	"bytes"
	"runtime"
	"unsafe"
)

const leastChunk = 256 << 10

// chunk is memory from start to end. Up to kept it has the current call's arguments, and then up to free the results of
// imports.
type chunk struct{ start, kept, free, end uintptr }

var (
	// Each chunk is at least half as large as all before it, so these cover all addresses.
	chunks [32]chunk
	count  int
	total  uintptr
	// Before this is set, the WASI adapter asks for its stack and its state, which it keeps for good.
	isStarted bool
	isInCall  bool
	// The collector runs when the heap has doubled, which for a tiny heap is all the time. This is never touched, and
	// unlike a higher GOGC it adds the same room to a heap that is near the function's limit.
	ballast []byte
)

func init() { isStarted, ballast = true, make([]byte, 8<<20) }

// sbrk extends the memory in step with the runtime. It needs the linker's -checklinkname=0.
//
//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

// Strings and lists come with their length, so nothing is ever resized.
//
//lint:ignore U1000 staticcheck does not know that go:wasmexport is a use.
//go:wasmexport cabi_realloc
//go:nosplit
func allocate(_, _, _, size uint32) uint32 {
	if !isStarted {
		return uint32(uintptr(sbrk(uintptr(size))))
	}
	needed := (uintptr(size) + 7) &^ 7
	i := 0
	for i < count && chunks[i].end-chunks[i].free < needed {
		i++
	}
	if i == count {
		length := max(needed, total/2, leastChunk)
		start := uintptr(sbrk(length))
		chunks[i], count, total = chunk{start, start, start, start + length}, count+1, total+length
	}
	if chunks[i].free += needed; !isInCall {
		chunks[i].kept = chunks[i].free
	}
	return uint32(chunks[i].free - needed)
}

// BeginCall says that the host has written the arguments, which stay until EndCall.
func BeginCall() {
	isInCall = true
	// No other thread runs the collector, so a cycle would drag on, and slow every write of a pointer meanwhile.
	runtime.Gosched()
	runtime.KeepAlive(ballast)
}

// EndCall frees everything.
func EndCall() {
	isInCall = false
	for i := range count {
		chunks[i].kept, chunks[i].free = chunks[i].start, chunks[i].start
	}
}

// BeforeImport must come right before an import that returns a list or a string, which is valid until the next such.
func BeforeImport() {
	for i := range count {
		chunks[i].free = chunks[i].kept
	}
	growStack(0)
}

// growStack leaves room for sbrk, since the stack must not move under an import.
//
//go:noinline
func growStack(index int) byte {
	var room [1024]byte
	room[index] = 1
	return room[len(room)-1-index]
}

// View gives the items at an address.
func View[T any](address, length uint32) []T {
	if length == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(nil, address)), length)
}

// Copy gives the bytes at an address, in Go's heap.
func Copy(address, length uint32) []byte { return bytes.Clone(View[byte](address, length)) }

// What the host offers beside WASI.

package abi

import (
	"cmp"
	"os"
	"unsafe"

	"weir/internal/memory"
	"weir/internal/wire"
)

func init() { wire.Host = collections{} }

//go:wasmimport weir:functions/host@0.1.0 explain-trap
func explainTrap(reason string)

//go:wasmimport weir:functions/state@0.1.0 read
//go:noescape
func readState(state, slot uint32, result *[2]uint32)

//go:wasmimport weir:functions/state@0.1.0 look-up
//go:noescape
func lookUp(state, slot uint32, key unsafe.Pointer, length uint32, result *[2]uint32)

// mistake is the first in a declaration.
var mistake string

// Refuse notes a mistake in a declaration, in words that follow "it". The host hears of it in `describe`.
func Refuse(reason string) { mistake = cmp.Or(mistake, reason) }

func trapIfRefused() {
	if mistake != "" {
		explainTrap(mistake)
		os.Exit(2)
	}
}

type collections struct{}

func (collections) Read(state, slot int) []byte {
	var result [2]uint32
	memory.BeforeImport()
	readState(uint32(state), uint32(slot), &result)
	return memory.Copy(result[0], result[1])
}

func (collections) LookUp(state, slot int, key []byte) []byte {
	var result [2]uint32
	memory.BeforeImport()
	lookUp(uint32(state), uint32(slot), unsafe.Pointer(unsafe.SliceData(key)), uint32(len(key)), &result)
	return memory.Copy(result[0], result[1])
}

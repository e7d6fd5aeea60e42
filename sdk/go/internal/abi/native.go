//go:build !wasip1

package abi

// Refuse ends a native test for a mistake in a declaration.
func Refuse(reason string) { panic(reason) }

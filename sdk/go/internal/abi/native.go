//go:build !wasip1

package abi

// Abort ends a native test for a mistake in a declaration.
func Abort(reason string) { panic(reason) }

// Package weirnet opens TCP connections to what a function's `allow: { tcp: [...] }` lists.
//
// Go's own net.Dial reaches nothing from WebAssembly. In a native test, this package uses it.
package weirnet

import (
	"context"
	"net"
)

// Dial is [net.Dial] for the networks "tcp", "tcp4" and "tcp6".
func Dial(network, address string) (net.Conn, error) {
	return DialContext(context.Background(), network, address)
}

// DialContext is [Dial] within a context's deadline. It fits where a client library takes a dialer.
func DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return dial(ctx, network, address)
}

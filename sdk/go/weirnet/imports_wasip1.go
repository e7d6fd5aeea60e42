// The functions of wasi:sockets that a client needs, and its errors.

package weirnet

import (
	"errors"
	"fmt"
	"syscall"
	"unsafe"
)

//go:wasmimport wasi:sockets/instance-network@0.2.12 instance-network
func instanceNetwork() uint32

//go:wasmimport wasi:sockets/network@0.2.12 [resource-drop]network
func dropNetwork(network uint32)

//go:wasmimport wasi:sockets/ip-name-lookup@0.2.12 resolve-addresses
//go:noescape
func resolveAddresses(network uint32, name string, result unsafe.Pointer)

//go:wasmimport wasi:sockets/ip-name-lookup@0.2.12 [method]resolve-address-stream.resolve-next-address
//go:noescape
func nextAddress(stream uint32, result unsafe.Pointer)

//go:wasmimport wasi:sockets/ip-name-lookup@0.2.12 [method]resolve-address-stream.subscribe
func subscribeAddresses(stream uint32) uint32

//go:wasmimport wasi:sockets/ip-name-lookup@0.2.12 [resource-drop]resolve-address-stream
func dropAddresses(stream uint32)

//go:wasmimport wasi:sockets/tcp-create-socket@0.2.12 create-tcp-socket
//go:noescape
func createSocket(family uint32, result unsafe.Pointer)

// After the port come four bytes for IPv4, and for IPv6 the flow, eight groups and the scope.
//
//go:wasmimport wasi:sockets/tcp@0.2.12 [method]tcp-socket.start-connect
//go:noescape
func startConnect(socket, network, family, port, a, b, c, d, e, f, g, h, i, j uint32, result unsafe.Pointer)

//go:wasmimport wasi:sockets/tcp@0.2.12 [method]tcp-socket.finish-connect
//go:noescape
func finishConnect(socket uint32, result unsafe.Pointer)

//go:wasmimport wasi:sockets/tcp@0.2.12 [method]tcp-socket.subscribe
func subscribeSocket(socket uint32) uint32

//go:wasmimport wasi:sockets/tcp@0.2.12 [resource-drop]tcp-socket
func dropSocket(socket uint32)

const wouldBlock = 8

var errNoSuchHost = errors.New("no such host")

// knownErrors has Go's errors for the codes that a client can meet.
var knownErrors = map[byte]error{
	1:  syscall.EACCES,
	2:  syscall.ENOTSUP,
	3:  syscall.EINVAL,
	5:  syscall.ETIMEDOUT,
	10: syscall.EMFILE,
	12: syscall.EADDRINUSE,
	13: syscall.EHOSTUNREACH,
	14: syscall.ECONNREFUSED,
	15: syscall.ECONNRESET,
	16: syscall.ECONNABORTED,
	18: errNoSuchHost,
	19: errors.New("the name cannot be looked up for now"),
	20: errors.New("the name cannot be looked up"),
}

func socketError(code byte) error {
	if err, isKnown := knownErrors[code]; isKnown {
		return err
	}
	return fmt.Errorf("error %d of wasi:sockets", code)
}

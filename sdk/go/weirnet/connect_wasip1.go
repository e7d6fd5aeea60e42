// Looking a name up, and connecting to the first of its addresses that answers.

package weirnet

import (
	"cmp"
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"time"

	"weir/internal/wasi"
)

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	connection, err := connectToAny(ctx, network, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: namedAddress(address), Err: err}
	}
	return connection, nil
}

// namedAddress is an address as the caller wrote it.
type namedAddress string

func (namedAddress) Network() string  { return "tcp" }
func (a namedAddress) String() string { return string(a) }

func connectToAny(ctx context.Context, kind, address string) (*conn, error) {
	if kind != "tcp" && kind != "tcp4" && kind != "tcp6" {
		return nil, net.UnknownNetworkError(kind)
	} else if err := ctx.Err(); err != nil {
		return nil, err
	}
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(service, 10, 16)
	if err != nil {
		return nil, &net.AddrError{Err: "invalid port", Addr: address}
	}
	network := instanceNetwork()
	defer dropNetwork(network)
	deadline, _ := ctx.Deadline()
	addresses, err := lookUp(network, host, deadline)
	for _, ip := range addresses {
		if kind == "tcp" || ip.Is4() == (kind == "tcp4") {
			connection, failed := connect(network, netip.AddrPortFrom(ip, uint16(port)), deadline)
			if failed == nil {
				return connection, nil
			}
			err = cmp.Or(err, failed)
		}
	}
	return nil, cmp.Or(err, errNoSuchHost)
}

func lookUp(network uint32, host string, deadline time.Time) (addresses []netip.Addr, err error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip.Unmap()}, nil
	}
	var result wasi.Result
	if resolveAddresses(network, host, result.Address()); result.Failed() {
		return nil, socketError(result.Byte(4))
	}
	stream := result.Words[1]
	defer dropAddresses(stream)
	for err == nil {
		switch nextAddress(stream, result.Address()); {
		case result.Failed() && result.Byte(2) == wouldBlock:
			err = wasi.Wait(subscribeAddresses(stream), deadline)
		case result.Failed():
			err = socketError(result.Byte(2))
		case result.Byte(2) == 0:
			return addresses, nil
		default:
			addresses = append(addresses, foundAddress(&result))
		}
	}
	return nil, err
}

// foundAddress reads the family at byte 4, and from byte 6 on four bytes or eight little-endian groups.
func foundAddress(result *wasi.Result) netip.Addr {
	if result.Byte(4) == 0 {
		return netip.AddrFrom4([4]byte{result.Byte(6), result.Byte(7), result.Byte(8), result.Byte(9)})
	}
	var bytes [16]byte
	for i := range bytes {
		bytes[i] = result.Byte(6 + (i ^ 1))
	}
	return netip.AddrFrom16(bytes)
}

// flatten gives an address as startConnect takes it.
func flatten(ip netip.Addr) (family uint32, parts [9]uint32) {
	bytes := ip.AsSlice()
	if ip.Is4() {
		return 0, [9]uint32{uint32(bytes[0]), uint32(bytes[1]), uint32(bytes[2]), uint32(bytes[3])}
	}
	for group := range 8 {
		parts[1+group] = uint32(binary.BigEndian.Uint16(bytes[2*group:]))
	}
	return 1, parts
}

func connect(network uint32, to netip.AddrPort, deadline time.Time) (_ *conn, err error) {
	var result wasi.Result
	family, p := flatten(to.Addr())
	if createSocket(family, result.Address()); result.Failed() {
		return nil, socketError(result.Byte(4))
	}
	socket := result.Words[1]
	startConnect(socket, network, family, uint32(to.Port()),
		p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], 0, result.Address())
	if result.Failed() {
		err = socketError(result.Byte(1))
	}
	for err == nil {
		switch finishConnect(socket, result.Address()); {
		case !result.Failed():
			in, out := wasi.Input{Handle: result.Words[1]}, wasi.Output{Handle: result.Words[2]}
			return &conn{socket: socket, in: in, out: out, remote: net.TCPAddrFromAddrPort(to)}, nil
		case result.Byte(4) == wouldBlock:
			err = wasi.Wait(subscribeSocket(socket), deadline)
		default:
			err = socketError(result.Byte(4))
		}
	}
	dropSocket(socket)
	return nil, err
}

//go:build !wasip1

package weirnet

import "net"

var dial = new(net.Dialer).DialContext

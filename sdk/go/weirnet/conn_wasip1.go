// A net.Conn over a socket's two streams.

package weirnet

import (
	"io"
	"net"
	"time"

	"weir/internal/wasi"
)

type conn struct {
	socket   uint32
	in       wasi.Input
	out      wasi.Output
	remote   *net.TCPAddr
	isClosed bool
}

func (c *conn) Read(into []byte) (int, error) { return c.transfer("read", c.in.Read, into) }

func (c *conn) Write(bytes []byte) (int, error) { return c.transfer("write", c.out.Write, bytes) }

func (c *conn) transfer(verb string, move func([]byte) (int, error), bytes []byte) (count int, err error) {
	if err = net.ErrClosed; !c.isClosed {
		count, err = move(bytes)
	}
	if err != nil && err != io.EOF {
		err = &net.OpError{Op: verb, Net: "tcp", Addr: c.remote, Err: err}
	}
	return count, err
}

func (c *conn) Close() error {
	if c.isClosed {
		return net.ErrClosed
	}
	c.isClosed = true
	c.in.Drop()
	c.out.Drop()
	dropSocket(c.socket)
	return nil
}

// LocalAddr is left unspecified, since it is the host's business.
func (c *conn) LocalAddr() net.Addr { return &net.TCPAddr{} }

func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) SetDeadline(deadline time.Time) error {
	c.in.Deadline, c.out.Deadline = deadline, deadline
	return nil
}

func (c *conn) SetReadDeadline(deadline time.Time) error {
	c.in.Deadline = deadline
	return nil
}

func (c *conn) SetWriteDeadline(deadline time.Time) error {
	c.out.Deadline = deadline
	return nil
}

package sockets

import (
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/sinter-sdk/sinter/internal/abi"
	"github.com/sinter-sdk/sinter/internal/effects"
	"github.com/sinter-sdk/sinter/internal/stream"
	streams "github.com/sinter-sdk/sinter/internal/wasi_io_streams"
	tcp "github.com/sinter-sdk/sinter/internal/wasi_sockets_tcp"
)

const largestWrite = 64 << 10

var errBroken = fmt.Errorf("%w%w", syscall.ECONNRESET, effects.Interrupted)

// conn is a net.Conn.
type conn struct {
	*handles
	remote                      net.Addr
	readDeadline, writeDeadline time.Time
	// writing keeps each write in one piece.
	writing sync.Mutex
}

type handles struct {
	lock   sync.Mutex
	socket *tcp.TcpSocket
	input  *streams.InputStream
	output *streams.OutputStream
	closed bool
}

func newConn(handles *handles, remote net.Addr) *conn {
	c := &conn{handles: handles, remote: remote}
	// Left to themselves, the handles would be dropped in any order.
	runtime.AddCleanup(c, func(it io.Closer) { _ = it.Close() }, io.Closer(handles))
	return c
}

func (c *conn) Read(buffer []byte) (count int, err error) {
	err = c.await("read", &c.readDeadline, func() (_ bool, err error) {
		if count, err = stream.Read(c.input, buffer); err == stream.ErrBroken {
			err = errBroken
		}
		return count > 0 || len(buffer) == 0, err
	})
	return count, err
}

// Write ends when there is room again, which says that the host has passed everything on.
func (c *conn) Write(content []byte) (count int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	err = c.await("write", &c.writeDeadline, func() (bool, error) {
		for stream.Ready(c.output.Subscribe()) {
			room := c.output.CheckWrite()
			if room.Tag() == abi.ResultErr {
				return false, errBroken
			}
			if count == len(content) || room.Ok() == 0 {
				return room.Ok() > 0, nil
			}
			chunk := content[count:min(len(content), count+int(min(room.Ok(), largestWrite)))]
			effects.Sent = true
			if c.output.Write(chunk).Tag() == abi.ResultErr {
				return false, errBroken
			}
			count += len(chunk)
		}
		return false, nil
	})
	return count, err
}

// CloseWrite tells the other side that nothing more will come.
func (c *conn) CloseWrite() error {
	return c.await("close", new(time.Time), func() (bool, error) {
		if c.socket.Shutdown(tcp.ShutdownTypeSend).Tag() == abi.ResultErr {
			return false, errBroken
		}
		return true, nil
	})
}

func (c *conn) await(operation string, deadline *time.Time, step func() (bool, error)) error {
	err := stream.Await(&c.lock, func() (bool, error) {
		if c.closed {
			return false, net.ErrClosed
		}
		if !deadline.IsZero() && time.Until(*deadline) <= 0 {
			return false, os.ErrDeadlineExceeded
		}
		return step()
	})
	if err != nil && err != net.ErrClosed {
		effects.Cut()
	}
	if err == nil || err == io.EOF {
		return err
	}
	return &net.OpError{Op: operation, Net: "tcp", Addr: c.remote, Err: err}
}

func (h *handles) Close() error {
	h.lock.Lock()
	defer h.lock.Unlock()
	if h.closed {
		return net.ErrClosed
	}
	h.closed = true
	h.input.Drop()
	h.output.Drop()
	h.socket.Drop()
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return &net.TCPAddr{} }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) SetDeadline(t time.Time) error      { return c.set(t, &c.readDeadline, &c.writeDeadline) }
func (c *conn) SetReadDeadline(t time.Time) error  { return c.set(t, &c.readDeadline) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.set(t, &c.writeDeadline) }

func (c *conn) set(t time.Time, deadlines ...*time.Time) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	for _, deadline := range deadlines {
		*deadline = t
	}
	return nil
}

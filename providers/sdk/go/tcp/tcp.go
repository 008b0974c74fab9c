// Package tcp opens connections that the host holds and encrypts, as far as `allow.tcp` grants them. The host has
// the system's authorities, which crypto/tls lacks in a provider. Without TLS, use net.Dial.
//
// A provider that uses it imports `sinter:net/tcp`, which sinter 0.1.0 lacks.
package tcp

import (
	"io"
	"net"
	"strconv"
	"time"
)

// Conn is a net.Conn that starts in clear, and can go on in TLS. While it reads or writes no other goroutine
// runs, so it suits protocols that take turns. Deadlines have no effect: `limits.call` bounds the wait.
type Conn struct {
	connection
	remote address
}

// Check says what is checked of the server's certificate.
type Check uint8

const (
	// CheckFull wants an authority to vouch for it, and the server's name in it, as curl does.
	CheckFull Check = iota
	// CheckChain wants an authority to vouch for it.
	CheckChain
	// CheckNothing takes any.
	CheckNothing
)

// TLS holds the settings of a handshake. Its zero value checks the server against the system's authorities.
type TLS struct {
	Check Check
	// Authorities holds the certificates to trust in place of the system's, in PEM.
	Authorities string
	// ServerName is the name to ask for and to check, if not the host that was opened.
	ServerName string
	// Certificates and Key are the client's own, in PEM.
	Certificates, Key string
	// Protocols are offered by ALPN.
	Protocols []string
}

// Session is what a handshake settled.
type Session struct {
	// Certificate is the server's own, in DER.
	Certificate []byte
	// Protocol is the one that the server chose, if it chose one.
	Protocol string
}

// Open tries each address of a host in turn. Outside a provider it fails with errors.ErrUnsupported.
func Open(host string, port uint16) (*Conn, error) {
	opened, err := open(host, port)
	if err != nil {
		return nil, err
	}
	return &Conn{opened, address(net.JoinHostPort(host, strconv.Itoa(int(port))))}, nil
}

// StartTLS encrypts all that follows. After an error the connection is closed.
func (c *Conn) StartTLS(settings TLS) (Session, error) { return c.startTLS(settings) }

func (c *Conn) LocalAddr() net.Addr              { return address("") }
func (c *Conn) RemoteAddr() net.Addr             { return c.remote }
func (c *Conn) SetDeadline(time.Time) error      { return nil }
func (c *Conn) SetReadDeadline(time.Time) error  { return nil }
func (c *Conn) SetWriteDeadline(time.Time) error { return nil }

type connection interface {
	io.ReadWriteCloser
	startTLS(TLS) (Session, error)
}

type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }

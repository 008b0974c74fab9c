// Package effects remembers what this call has done, which decides what a failure means.
package effects

import (
	"net/url"
	"strings"
	"time"
)

// Kind is numbered as the WIT's kinds of failure are.
type Kind uint8

const (
	Permanent Kind = iota
	Transient
	Interrupted
	Undecidable
	NeedsReplacement
)

// Error is empty, so that a Kind adds nothing to the message that wraps it.
func (Kind) Error() string { return "" }

// Wrote says that a request may have changed something.
var Wrote bool

// Writing counts the requests that may change something, and that other goroutines still wait for.
var Writing int

// Sent says that something has gone out over TCP.
var Sent bool

// Cut says that a connection has failed, or the provider has. Nobody can then say what became of what was Sent.
func Cut() { Wrote = Wrote || Sent }

// Refusal is wrapped by the error of a request that was turned down.
type Refusal struct {
	// RetryAfter is how long the service asks to be left alone, or zero.
	RetryAfter time.Duration
}

// Error is empty, so that a Refusal adds nothing to the message that wraps it.
func (Refusal) Error() string { return "" }

// Shown gives a URL for a message. A query may hold a signature, and sinter 0.1.0 does not mask a
// secret that is escaped.
func Shown(address string) string {
	address, _, _ = strings.Cut(address, "?")
	if plain, err := url.PathUnescape(address); err == nil {
		return plain
	}
	return address
}

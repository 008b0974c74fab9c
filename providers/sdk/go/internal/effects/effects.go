// Package effects remembers what this call has done, which decides what a failure means.
package effects

import "time"

// Wrote says that a request may have changed something.
var Wrote bool

// Refusal is wrapped by the error of a request that was turned down.
type Refusal struct {
	// RetryAfter is how long the service asks to be left alone, or zero.
	RetryAfter time.Duration
}

// Error is empty, so that a Refusal adds nothing to the message that wraps it.
func (Refusal) Error() string { return "" }

// Package sinter is for writing sinter providers in Go.
//
// Each call runs in a new instance, so nothing in memory outlives it. Schemas are derived from structs,
// whose fields take these tags beside `json`:
//
//	doc:"A description."
//	default:"text, or JSON if the field is not a string"
//	sinter:"replace,identity,secret,stable,unordered,writeOnly=true,minimum=1"
//
// A field is required unless it has a default, `omitempty` or `omitzero`.
package sinter

import (
	"encoding/json"
	"errors"
	"time"

	"sinter/internal/abi"
	wit "sinter/internal/sinter_provider_types"
)

// Provider is what an init function passes to Serve.
type Provider struct {
	Name, Version string
	// Config is a struct that describes the operator's settings, or nil.
	Config any
	// Needs gives the reason for each key of `allow` that is asked for.
	Needs map[string]string
	// Types holds a Resource for each type.
	Types []Type
}

// Resource is a type with the properties P and the attributes A. Create and Delete are required, and
// every function but Create must be safe to repeat.
type Resource[P, A any] struct {
	Name, Description string
	// RepeatableCreate says that Create makes no second object when it is called again with the same Key.
	RepeatableCreate bool

	Create func(call *Call, properties P) (*State[A], error)
	// Without Update, any change replaces the object.
	Update func(call *Call, old Existing[P, A], properties P) (*State[A], error)
	// Delete counts an object that is already gone as deleted.
	Delete func(call *Call, old Existing[P, A]) error
	// Check carries on an operation that answered Pending. A finished delete gives no state.
	Check func(call *Call, check Check[P, A]) (*State[A], error)
	// Read gives the object as it is now, or nil if it is gone.
	Read func(call *Call, id string, properties P) (*Existing[P, A], error)
}

// Call says which resource a call is about, and which operation it belongs to.
type Call struct {
	Stack, ResourceName string
	// UniqueName is a DNS label that this object alone has, for its whole life.
	UniqueName string
	// Config holds the operator's settings.
	Config json.RawMessage
	// Key is the same in every call of one operation, and in no other.
	Key string
	// Uncertain says that an earlier call with this Key may have taken effect.
	Uncertain bool
	// Abandoned says that nobody waits for this operation any more.
	Abandoned bool

	stored abi.Option[wit.State]
}

// State is what the host remembers of a real object.
type State[A any] struct {
	ID         string
	Attributes A
	// Private is stored encrypted, given back to the provider and shown to nobody.
	Private []byte
}

// Existing is an object as its last operation left it.
type Existing[P, A any] struct {
	Properties P
	State      State[A]
	// Unfinished says that the operation failed or was abandoned, so the object may not match Properties.
	Unfinished bool
}

// Check describes an operation that answered Pending.
type Check[P, A any] struct {
	// Verb is "create", "update" or "delete".
	Verb       string
	Properties P
	// State is the latest that the provider gave, or nil.
	State      *State[A]
	Checkpoint []byte
}

// Pending, returned as an error, has the host call Check later. Return the state with it as soon as the
// object has an id, so that it can always be cleaned up.
type Pending struct {
	Checkpoint []byte
	// With no RetryAfter the host backs off by itself.
	RetryAfter time.Duration
	Note       string
}

func (Pending) Error() string { return "pending" }

// Kind tells the host how a call failed. Wrap one, as in fmt.Errorf("the disk is busy%w", Transient).
// Any other error, and a panic, is permanent. A state that is returned with an error is kept.
type Kind uint8

const (
	// Transient says that nothing changed, and the host tries again.
	Transient Kind = iota + 1
	// Interrupted says that the call may have taken effect. The host calls again with Uncertain set.
	Interrupted
	// Undecidable says that there is no way to find out whether it took effect, so a person decides.
	Undecidable
	// NeedsReplacement, from an update, says that this change needs a new object.
	NeedsReplacement
)

// Error is empty, so that a Kind adds nothing to the message that wraps it.
func (Kind) Error() string { return "" }

// ErrSettled is wrapped by a Create that has looked, and knows that no call of it has left an object. Its
// failure is then permanent even if the call is Uncertain.
var ErrSettled = errors.New("")

// ErrUnchecked, returned by Read with the object, says that nothing could be compared, so that a drift
// check does not call the object in sync.
var ErrUnchecked = errors.New("nothing could be compared")

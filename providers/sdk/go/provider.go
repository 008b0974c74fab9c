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
//
// The host is reached through the standard library: net/http, net.Dial, os and log/slog. A place within
// a value is named by a JSON Pointer, such as "/users/0".
package sinter

import (
	"encoding/json"
	"time"

	"github.com/sinter-sdk/sinter/internal/abi"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

// Provider is what an init function passes to Serve.
type Provider struct {
	Name, Version string
	// Config is a struct that describes the operator's settings, or nil.
	Config any
	// Needs gives the reason for each key of `allow` that is asked for.
	Needs map[string]string
	// Types holds each Resource, Composite and LookUp.
	Types []Type
}

// Resource is a type with the properties P and the attributes A. Create and Delete are required, and
// every function but Create must be safe to repeat.
type Resource[P, A any] struct {
	Name, Description string
	// RepeatableCreate says that Create makes no second object when it is called again with the same Key.
	RepeatableCreate bool
	// Keywords are added to the root of the properties' schema, as "x-cascade" is.
	Keywords Object

	Create func(call *Call, properties P) (*State[A], error)
	// Without Update, any change replaces the object.
	Update func(call *Call, old Existing[P, A], properties P) (*State[A], error)
	// Delete counts an object that is already gone as deleted.
	Delete func(call *Call, old Existing[P, A]) error
	// Check carries on an operation that answered Pending. A finished delete gives no state.
	Check func(call *Call, check Check[P, A]) (*State[A], error)
	// Read gives the object as it is now, or nil if it is gone.
	Read func(call *Call, id string, properties P) (*Existing[P, A], error)
	// Plan may refuse the properties, or amend what the schemas imply. It runs with read-only grants, while
	// properties may be unknown and again once all are known.
	Plan func(call *Call, plan *Plan[P, A]) error
	// Actions holds what `sinter act` runs, by name. Those of `sinter suspend` and `sinter resume` have these names.
	Actions map[string]Action[P, A]

	// StateVersion is raised when what an earlier release stored needs Upgrade.
	StateVersion uint32
	Upgrade      Upgrade
}

// Action does something to an object. Its arguments are a JSON object.
type Action[P, A any] = func(call *Call, old Existing[P, A], arguments json.RawMessage) (*State[A], error)

// Upgrade rewrites, in place, what a release with an earlier StateVersion stored. It runs with no grants.
type Upgrade = func(call *Call, fromVersion uint32, old *Existing[Object, Object]) error

// Object is a JSON object of any form. Its numbers are of the type json.Number.
type Object = map[string]any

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
	secret []string
}

// IsSecret says whether a place in the properties is or holds a secret. The host keeps secret what contains
// one. What is only derived from one needs a mark of its own.
func (c *Call) IsSecret(pointer string) bool { return overlaps(c.secret, pointer) }

// State is what the host remembers of a real object.
type State[A any] struct {
	ID         string
	Attributes A
	// Private is stored encrypted, given back to the provider and shown to nobody.
	Private []byte
	// Secret holds the places in Attributes that are secret, beyond those that the schema marks.
	Secret []string
	// Reference is what a template gets for the resource, where that is not ID.
	Reference string
}

// Existing is an object as its last operation left it.
type Existing[P, A any] struct {
	Properties P
	State      State[A]
	// Unfinished says that the operation failed or was abandoned, so the object may not match Properties.
	Unfinished bool
	// Secret holds the places in Properties that are secret, beyond those that the schema marks.
	Secret []string
}

// Check describes an operation that answered Pending.
type Check[P, A any] struct {
	// Verb is "create", "update", "delete" or the name of an action.
	Verb       string
	Properties P
	// State is the latest that the provider gave, or nil.
	State      *State[A]
	Checkpoint []byte
	// Old is the object before an update, delete or action began.
	Old *Existing[P, A]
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

// Package abi is the run-time support that the generated bindings expect, so that a provider needs no
// module from the network. The bindings dictate its names.
package abi

const (
	OptionNone, OptionSome = 0, 1
	ResultOk, ResultErr    = 0, 1
)

// Option is the WIT's option. Its zero value is none.
type Option[T any] struct {
	tag   uint8
	value T
}

func None[T any]() Option[T]        { return Option[T]{} }
func Some[T any](value T) Option[T] { return Option[T]{OptionSome, value} }

func (o Option[T]) Tag() uint8   { return o.tag }
func (o Option[T]) IsSome() bool { return o.tag == OptionSome }
func (o Option[T]) Some() T      { return o.value }

// Result is the WIT's result.
type Result[T, E any] struct {
	tag uint8
	ok  T
	err E
}

func Ok[T, E any](value T) Result[T, E]  { return Result[T, E]{tag: ResultOk, ok: value} }
func Err[T, E any](value E) Result[T, E] { return Result[T, E]{tag: ResultErr, err: value} }

func (r Result[T, E]) Tag() uint8 { return r.tag }
func (r Result[T, E]) Ok() T      { return r.ok }
func (r Result[T, E]) Err() E     { return r.err }

// Unit stands where the WIT has no type.
type Unit struct{}

// Tuple2 is the WIT's pair.
type Tuple2[A, B any] struct {
	F0 A
	F1 B
}

// Tuple4 holds an IPv4 address.
type Tuple4[A, B, C, D any] struct {
	F0 A
	F1 B
	F2 C
	F3 D
}

// Tuple8 holds an IPv6 address.
type Tuple8[A, B, C, D, E, F, G, H any] struct {
	F0 A
	F1 B
	F2 C
	F3 D
	F4 E
	F5 F
	F6 G
	F7 H
}

// Handle names a resource of the host. It is zero once the resource has been dropped or given away.
type Handle int32

func MakeHandle(value int32) *Handle { return (*Handle)(&value) }

func (h *Handle) Use() int32      { return int32(*h) }
func (h *Handle) Set(value int32) { *h = Handle(value) }
func (h *Handle) Take() int32     { return h.TakeOrNil() }

func (h *Handle) TakeOrNil() int32 {
	defer h.Set(0)
	return h.Use()
}

package sinter

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	"sinter/internal/abi"
	lifecycle "sinter/internal/sinter_provider_lifecycle"
	wit "sinter/internal/sinter_provider_types"
)

// Type is a Resource of any properties and attributes.
type Type interface {
	name() string
	describe() lifecycle.ResourceType
	create(*Call, wit.Value) (abi.Option[wit.State], error)
	update(*Call, wit.Existing, wit.Value) (abi.Option[wit.State], error)
	delete(*Call, wit.Existing) error
	check(*Call, lifecycle.Check) (abi.Option[wit.State], error)
	read(*Call, string, wit.Value) (abi.Option[wit.Existing], error)
}

func (r Resource[P, A]) name() string { return r.Name }

func (r Resource[P, A]) describe() lifecycle.ResourceType {
	properties, attributes := schemaOf(reflect.TypeFor[P]()), schemaOf(reflect.TypeFor[A]())
	if r.Update == nil {
		properties["x-replace"] = true
	}
	if r.Read == nil {
		properties["x-read"] = false
	}
	return lifecycle.ResourceType{
		Name:             r.Name,
		Description:      r.Description,
		PropertiesSchema: encode(properties).Data,
		AttributesSchema: encode(attributes).Data,
		RepeatableCreate: r.RepeatableCreate,
	}
}

func (r Resource[P, A]) create(call *Call, properties wit.Value) (abi.Option[wit.State], error) {
	return answer(r.Create(call, decode[P](properties)))
}

func (r Resource[P, A]) update(call *Call, old wit.Existing, properties wit.Value) (abi.Option[wit.State], error) {
	if r.Update == nil {
		return abi.None[wit.State](), NeedsReplacement
	}
	return answer(r.Update(call, decodeExisting[P, A](old), decode[P](properties)))
}

func (r Resource[P, A]) delete(call *Call, old wit.Existing) error {
	return r.Delete(call, decodeExisting[P, A](old))
}

func (r Resource[P, A]) check(call *Call, given lifecycle.Check) (abi.Option[wit.State], error) {
	if r.Check == nil {
		return abi.None[wit.State](), errors.New(r.Name + " answered Pending, so it needs a Check")
	}
	verbs := map[uint8]string{wit.VerbCreate: "create", wit.VerbUpdate: "update", wit.VerbDelete: "delete"}
	check := Check[P, A]{Verb: verbs[given.Verb.Tag()], Properties: decode[P](given.Properties), Checkpoint: given.Checkpoint}
	if given.State.IsSome() {
		state := decodeState[A](given.State.Some())
		check.State = &state
	}
	return answer(r.Check(call, check))
}

func (r Resource[P, A]) read(call *Call, id string, properties wit.Value) (abi.Option[wit.Existing], error) {
	if r.Read == nil {
		return abi.None[wit.Existing](), errors.New(r.Name + " cannot be read")
	}
	found, err := r.Read(call, id, decode[P](properties))
	if found == nil {
		return abi.None[wit.Existing](), err
	}
	existing := wit.Existing{Properties: encode(found.Properties), State: encodeState(found.State)}
	if errors.Is(err, ErrUnchecked) {
		err = nil
		if call.stored.IsSome() {
			existing.Properties = wit.Value{Data: "null", Unknown: []string{""}}
		}
	}
	return abi.Some(existing), err
}

// Stored gives Read the state that the host has, from which to carry on what a service gives only once.
// It is nil in an import.
func Stored[A any](call *Call) *State[A] {
	if !call.stored.IsSome() {
		return nil
	}
	state := decodeState[A](call.stored.Some())
	return &state
}

func answer[A any](state *State[A], err error) (abi.Option[wit.State], error) {
	if state == nil {
		return abi.None[wit.State](), err
	}
	return abi.Some(encodeState(*state)), err
}

func encodeState[A any](state State[A]) wit.State {
	return wit.State{Id: state.ID, Attributes: encode(state.Attributes), Private: state.Private}
}

func decodeState[A any](state wit.State) State[A] {
	return State[A]{ID: state.Id, Attributes: decode[A](state.Attributes), Private: state.Private}
}

func decodeExisting[P, A any](old wit.Existing) Existing[P, A] {
	return Existing[P, A]{decode[P](old.Properties), decodeState[A](old.State), old.Unfinished.IsSome()}
}

func encode(data any) wit.Value {
	text, err := json.Marshal(data)
	if err != nil {
		panic(err)
	}
	return wit.Value{Data: string(text)}
}

func decode[T any](value wit.Value) (data T) {
	decoder := json.NewDecoder(strings.NewReader(value.Data))
	decoder.UseNumber()
	if err := decoder.Decode(&data); err != nil {
		panic(err)
	}
	return data
}

package sinter

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/sinter-sdk/sinter/internal/abi"
	lifecycle "github.com/sinter-sdk/sinter/internal/sinter_provider_lifecycle"
	planning "github.com/sinter-sdk/sinter/internal/sinter_provider_planning"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

// Type is a Resource, a Composite or a LookUp, of any properties and attributes.
type Type interface {
	name() string
}

// managed is a Resource or a Composite. An operation's progress holds its state even with an error.
type managed interface {
	Type
	describe() lifecycle.ResourceType
	actions() []string
	create(*Call, wit.Value) (wit.Progress, error)
	update(*Call, wit.Existing, wit.Value) (wit.Progress, error)
	delete(*Call, wit.Existing) (wit.Progress, error)
	act(*Call, wit.Action, wit.Existing) (wit.Progress, error)
	check(*Call, lifecycle.Check) (wit.Progress, error)
	plan(*Call, abi.Option[wit.Existing], wit.Value, abi.Option[wit.ChildResult]) (planning.Proposal, error)
	read(*Call, string, wit.Value) (abi.Option[wit.Existing], error)
	upgrade() Upgrade
}

func (r Resource[P, A]) name() string      { return r.Name }
func (r Resource[P, A]) actions() []string { return slices.Sorted(maps.Keys(r.Actions)) }
func (r Resource[P, A]) upgrade() Upgrade  { return r.Upgrade }

func (r Resource[P, A]) properties() schema {
	properties := schemaOf(reflect.TypeFor[P]())
	maps.Copy(properties, r.Keywords)
	if r.Update == nil {
		properties["x-replace"] = true
	}
	if r.Read == nil {
		properties["x-read"] = false
	}
	if r.Plan == nil {
		properties["x-plan"] = false
	}
	return properties
}

func (r Resource[P, A]) describe() lifecycle.ResourceType {
	return lifecycle.ResourceType{
		Name:             r.Name,
		Description:      r.Description,
		PropertiesSchema: encode(r.properties()).Data,
		AttributesSchema: encode(schemaOf(reflect.TypeFor[A]())).Data,
		StateVersion:     r.StateVersion,
		RepeatableCreate: r.RepeatableCreate,
	}
}

func (r Resource[P, A]) create(call *Call, properties wit.Value) (wit.Progress, error) {
	return answer(r.Create(call, decode[P](properties)))
}

func (r Resource[P, A]) update(call *Call, old wit.Existing, properties wit.Value) (wit.Progress, error) {
	if r.Update == nil {
		return answer[A](nil, NeedsReplacement)
	}
	return answer(r.Update(call, decodeExisting[P, A](old), decode[P](properties)))
}

func (r Resource[P, A]) delete(call *Call, old wit.Existing) (wit.Progress, error) {
	return answer[A](nil, r.Delete(call, decodeExisting[P, A](old)))
}

func (r Resource[P, A]) act(call *Call, action wit.Action, old wit.Existing) (wit.Progress, error) {
	run, found := r.Actions[action.Name]
	if !found {
		return answer[A](nil, fmt.Errorf("%s has no action %s", r.Name, action.Name))
	}
	if action.Arguments == "null" {
		action.Arguments = "{}"
	}
	return answer(run(call, decodeExisting[P, A](old), json.RawMessage(action.Arguments)))
}

func (r Resource[P, A]) check(call *Call, given lifecycle.Check) (wit.Progress, error) {
	if r.Check == nil {
		return answer[A](nil, errors.New(r.Name+" answered Pending, so it needs a Check"))
	}
	verb := map[uint8]string{wit.VerbCreate: "create", wit.VerbUpdate: "update", wit.VerbDelete: "delete"}[given.Verb.Tag()]
	if given.Verb.Tag() == wit.VerbAct {
		verb = given.Verb.Act()
	}
	return answer(r.Check(call, Check[P, A]{
		Verb:       verb,
		Properties: decode[P](given.Properties),
		State:      decodeSome(given.State, decodeState[A]),
		Checkpoint: given.Checkpoint,
		Old:        decodeSome(given.Old, decodeExisting[P, A]),
	}))
}

func (r Resource[P, A]) plan(call *Call, old abi.Option[wit.Existing], properties wit.Value, _ abi.Option[wit.ChildResult]) (planning.Proposal, error) {
	plan := imply[P, A](r.properties(), old, properties, false)
	if r.Plan != nil {
		if err := r.Plan(call, plan); err != nil {
			return planning.Proposal{}, err
		}
	}
	return plan.proposal(schemaOf(reflect.TypeFor[A]()), old), nil
}

func (r Resource[P, A]) read(call *Call, id string, properties wit.Value) (abi.Option[wit.Existing], error) {
	if r.Read == nil {
		return abi.None[wit.Existing](), errors.New(r.Name + " cannot be read")
	}
	found, err := r.Read(call, id, decode[P](properties))
	if found == nil {
		return abi.None[wit.Existing](), err
	}
	existing := wit.Existing{Properties: encode(found.Properties, found.Secret...), State: encodeState(found.State)}
	if errors.Is(err, ErrUnchecked) {
		err = nil
		if call.stored.IsSome() {
			existing.Properties = nothingKnown()
		}
	}
	return abi.Some(existing), err
}

// Stored gives Read the state that the host has, from which to carry on what a service gives only once.
// It is nil in an import.
func Stored[A any](call *Call) *State[A] {
	return decodeSome(call.stored, decodeState[A])
}

func answer[A any](state *State[A], err error) (wit.Progress, error) {
	if state == nil {
		return wit.MakeProgressDone(abi.None[wit.State]()), err
	}
	return wit.MakeProgressDone(abi.Some(encodeState(*state))), err
}

func upgrade(t managed, call *Call, fromVersion uint32, old wit.Existing) (wit.Existing, error) {
	if t.upgrade() == nil {
		return old, fmt.Errorf("%s has no Upgrade for what state version %d stored", t.name(), fromVersion)
	}
	stored := decodeExisting[Object, Object](old)
	if err := t.upgrade()(call, fromVersion, &stored); err != nil {
		return old, err
	}
	old.Properties, old.State = encode(stored.Properties, stored.Secret...), encodeState(stored.State)
	return old, nil
}

package sinter

import (
	"errors"
	"reflect"

	"github.com/sinter-sdk/sinter/internal/abi"
	lifecycle "github.com/sinter-sdk/sinter/internal/sinter_provider_lifecycle"
	planning "github.com/sinter-sdk/sinter/internal/sinter_provider_planning"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

// Composite is a type that consists of a child stack, whose outputs are its attributes. The host converges,
// previews, suspends and deletes that stack with its parent. It needs `allow.child_stacks`.
type Composite[P, A any] struct {
	Name, Description string
	// Expand runs once all properties are known.
	Expand func(call *Call, properties P) (ChildStack, error)

	// These are as in a Resource.
	Plan         func(call *Call, plan *Plan[P, A]) error
	StateVersion uint32
	Upgrade      Upgrade
}

// ChildStack holds the resources that a Composite consists of.
type ChildStack struct {
	// Template is a template's text. Pass data in Parameters, where it stays data.
	Template string
	// Parameters is a struct or a map, or nil.
	Parameters any
	// Secret holds the places in Parameters that are secret.
	Secret []string
	// Keep names the resources to leave as they are for now.
	Keep []string
}

func (c Composite[P, A]) name() string      { return c.Name }
func (c Composite[P, A]) actions() []string { return []string{"suspend", "resume"} }
func (c Composite[P, A]) upgrade() Upgrade  { return c.Upgrade }

func (c Composite[P, A]) describe() lifecycle.ResourceType {
	properties, attributes := schemaOf(reflect.TypeFor[P]()), schemaOf(reflect.TypeFor[A]())
	properties["x-read"] = false
	// There are none until the child stack has converged.
	delete(attributes, "required")
	return lifecycle.ResourceType{
		Name:             c.Name,
		Description:      c.Description,
		PropertiesSchema: encode(properties).Data,
		AttributesSchema: encode(attributes).Data,
		StateVersion:     c.StateVersion,
		RepeatableCreate: true,
	}
}

func (c Composite[P, A]) expand(call *Call, properties wit.Value) (wit.ChildStack, error) {
	child, err := c.Expand(call, decode[P](properties))
	parameters := encode(child.Parameters, child.Secret...)
	if parameters.Data == "null" {
		parameters.Data = "{}"
	}
	return wit.ChildStack{Template: wit.MakeTemplateSourceInline(child.Template), Parameters: parameters, Keep: child.Keep}, err
}

func (c Composite[P, A]) create(call *Call, properties wit.Value) (wit.Progress, error) {
	return c.update(call, wit.Existing{State: wit.State{Id: call.UniqueName, Attributes: encode(Object{})}}, properties)
}

func (c Composite[P, A]) update(call *Call, old wit.Existing, properties wit.Value) (wit.Progress, error) {
	child, err := c.expand(call, properties)
	if err != nil {
		return answer[A](nil, err)
	}
	return delegate(wit.MakeChildWorkConverge(child), old)
}

func (c Composite[P, A]) delete(_ *Call, old wit.Existing) (wit.Progress, error) {
	return delegate(wit.MakeChildWorkDelete(), old)
}

func (c Composite[P, A]) act(_ *Call, action wit.Action, old wit.Existing) (wit.Progress, error) {
	return delegate(wit.MakeChildWorkAct(action), old)
}

func delegate(work wit.ChildWork, old wit.Existing) (wit.Progress, error) {
	return wit.MakeProgressChild(wit.Delegation{Work: work, State: old.State}), nil
}

func (c Composite[P, A]) check(_ *Call, check lifecycle.Check) (wit.Progress, error) {
	child, state := wit.MakeChildOutcomeMissing(), check.State.Some()
	if check.Child.IsSome() {
		child = check.Child.Some()
	}
	switch {
	case child.Tag() == wit.ChildOutcomeFailed:
		return answer[A](nil, errors.New(child.Failed()))
	case child.Tag() == wit.ChildOutcomeCancelled:
		return answer[A](nil, errors.New("the child stack was cancelled"))
	case check.Verb.Tag() == wit.VerbDelete:
		return answer[A](nil, nil)
	case child.Tag() == wit.ChildOutcomeMissing || !check.State.IsSome():
		return answer[A](nil, errors.New("the child stack is missing"))
	case check.Verb.Tag() != wit.VerbAct:
		state.Attributes = child.Complete().Outputs
	}
	return wit.MakeProgressDone(abi.Some(state)), nil
}

func (c Composite[P, A]) plan(call *Call, old abi.Option[wit.Existing], properties wit.Value, previewed abi.Option[wit.ChildResult]) (planning.Proposal, error) {
	plan := imply[P, A](schemaOf(reflect.TypeFor[P]()), old, properties, true)
	if c.Plan != nil {
		if err := c.Plan(call, plan); err != nil {
			return planning.Proposal{}, err
		}
	}
	proposal := plan.proposal(schemaOf(reflect.TypeFor[A]()), old)
	if previewed.IsSome() {
		proposal.Attributes = previewed.Some().Outputs
	}
	if !plan.Known("") {
		return proposal, nil
	}
	child, err := c.expand(call, properties)
	proposal.Child = abi.Some(child)
	return proposal, err
}

func (c Composite[P, A]) read(*Call, string, wit.Value) (abi.Option[wit.Existing], error) {
	return abi.None[wit.Existing](), errors.New(c.Name + " cannot be read")
}

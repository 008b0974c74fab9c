package sinter

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/sinter-sdk/sinter/internal/abi"
	"github.com/sinter-sdk/sinter/internal/effects"
	lookingUp "github.com/sinter-sdk/sinter/internal/export_sinter_data_look_ups"
	acting "github.com/sinter-sdk/sinter/internal/export_sinter_provider_actions"
	living "github.com/sinter-sdk/sinter/internal/export_sinter_provider_lifecycle"
	previewing "github.com/sinter-sdk/sinter/internal/export_sinter_provider_planning"
	reading "github.com/sinter-sdk/sinter/internal/export_sinter_provider_reading"
	upgrading "github.com/sinter-sdk/sinter/internal/export_sinter_provider_upgrades"
	data "github.com/sinter-sdk/sinter/internal/sinter_data_look_ups"
	lifecycle "github.com/sinter-sdk/sinter/internal/sinter_provider_lifecycle"
	planning "github.com/sinter-sdk/sinter/internal/sinter_provider_planning"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

type outcome = abi.Result[wit.Progress, wit.Failure]

// Serve makes the component answer for p. Call it from an init function: main never runs.
func Serve(p Provider) {
	p.serveOperations()
	living.Describe = p.describe
	acting.Supported = func(name string) []string {
		t, _ := named[managed](p, name)
		return t.actions()
	}
	lookingUp.Supported = func() (described []data.LookUpType) {
		for _, t := range all[finder](p) {
			described = append(described, t.describe())
		}
		return described
	}
	lookingUp.LookUp = func(context wit.Context, properties wit.Value) lookingUp.Outcome {
		return result(run(p, context, properties, func(t finder, call *Call) ([]wit.Value, error) {
			return t.find(call, properties)
		}))
	}
	previewing.Plan = func(context wit.Context, old abi.Option[wit.Existing], properties wit.Value, child abi.Option[wit.ChildResult]) previewing.Outcome {
		return result(run(p, context, properties, func(t managed, call *Call) (planning.Proposal, error) {
			return t.plan(call, old, properties, child)
		}))
	}
	reading.Read = func(context wit.Context, id string, properties wit.Value, state abi.Option[wit.State]) reading.Outcome {
		return result(run(p, context, properties, func(t managed, call *Call) (abi.Option[wit.Existing], error) {
			call.stored = state
			return t.read(call, id, properties)
		}))
	}
	upgrading.Upgrade = func(context wit.Context, fromVersion uint32, old wit.Existing) upgrading.Outcome {
		return result(run(p, context, old.Properties, func(t managed, call *Call) (wit.Existing, error) {
			return upgrade(t, call, fromVersion, old)
		}))
	}
}

func (p Provider) serveOperations() {
	living.Create = func(context wit.Context, operation wit.Operation, properties wit.Value) outcome {
		return p.operate(context, operation, properties, true, func(t managed, call *Call) (wit.Progress, error) {
			return t.create(call, properties)
		})
	}
	living.Update = func(context wit.Context, operation wit.Operation, old wit.Existing, properties wit.Value) outcome {
		return p.operate(context, operation, properties, false, func(t managed, call *Call) (wit.Progress, error) {
			return t.update(call, old, properties)
		})
	}
	living.Delete = func(context wit.Context, operation wit.Operation, old wit.Existing) outcome {
		return p.operate(context, operation, old.Properties, false, func(t managed, call *Call) (wit.Progress, error) {
			return t.delete(call, old)
		})
	}
	acting.Act = func(context wit.Context, operation wit.Operation, action wit.Action, old wit.Existing) outcome {
		return p.operate(context, operation, old.Properties, false, func(t managed, call *Call) (wit.Progress, error) {
			return t.act(call, action, old)
		})
	}
	living.CheckComplete = func(context wit.Context, operation wit.Operation, check lifecycle.Check) outcome {
		creating := check.Verb.Tag() == wit.VerbCreate && !check.State.IsSome()
		// The create was accepted, so its object may exist without a state.
		effects.Wrote = creating
		return p.operate(context, operation, check.Properties, creating, func(t managed, call *Call) (wit.Progress, error) {
			return t.check(call, check)
		})
	}
}

func (p Provider) describe() lifecycle.Manifest {
	if p.Config == nil {
		p.Config = struct{}{}
	}
	config := encode(schemaOf(reflect.TypeOf(p.Config))).Data
	manifest := lifecycle.Manifest{Name: p.Name, Version: p.Version, ConfigSchema: config}
	for _, capability := range slices.Sorted(maps.Keys(p.Needs)) {
		manifest.Needs = append(manifest.Needs, lifecycle.Need{Capability: capability, Reason: p.Needs[capability]})
	}
	for _, t := range all[managed](p) {
		manifest.ResourceTypes = append(manifest.ResourceTypes, t.describe())
	}
	return manifest
}

// With `creating`, the call is part of a create whose object the host does not know yet.
func (p Provider) operate(context wit.Context, operation wit.Operation, properties wit.Value, creating bool, work func(managed, *Call) (wit.Progress, error)) outcome {
	progress, err := run(p, context, properties, func(t managed, call *Call) (wit.Progress, error) {
		call.Key, call.Uncertain, call.Abandoned = operation.Key, operation.Uncertain, operation.Abandoned
		return work(t, call)
	})
	if err == nil {
		return abi.Ok[wit.Progress, wit.Failure](progress)
	}
	var state abi.Option[wit.State]
	if progress != (wit.Progress{}) {
		state = progress.Done()
	}
	if pending := (Pending{}); errors.As(err, &pending) {
		return abi.Ok[wit.Progress, wit.Failure](wit.MakeProgressPending(wit.Waiting{
			State:        state,
			Checkpoint:   pending.Checkpoint,
			RetryAfterMs: milliseconds(pending.RetryAfter),
			Note:         optional(pending.Note),
		}))
	}
	failed := failure(err, state)
	effects.Wrote = effects.Wrote || effects.Writing > 0
	if effects.Wrote && failed.Kind == wit.FailureKindTransient {
		failed.Kind = wit.FailureKindInterrupted
	}
	if creating && !state.IsSome() && failed.Kind == wit.FailureKindPermanent && !errors.Is(err, ErrSettled) {
		switch {
		case operation.Uncertain && !effects.Wrote && errors.As(err, new(effects.Refusal)):
			// A refused repeat says nothing about the first try, and the key can still settle that later.
			failed.Kind = wit.FailureKindInterrupted
		case operation.Uncertain || effects.Wrote:
			failed.Kind = wit.FailureKindUndecidable
		}
	}
	return abi.Err[wit.Progress](failed)
}

func run[K Type, T any](p Provider, context wit.Context, properties wit.Value, work func(K, *Call) (T, error)) (_ T, err error) {
	defer catch(&err)
	t, found := named[K](p, context.TypeName)
	if !found {
		return *new(T), fmt.Errorf("there is no type %s", context.TypeName)
	}
	return work(t, &Call{
		Stack:        context.Stack,
		ResourceName: context.ResourceName,
		UniqueName:   context.UniqueName,
		Config:       []byte(context.Config),
		secret:       properties.Secret,
	})
}

func result[T any](value T, err error) abi.Result[T, wit.Failure] {
	if err != nil {
		return abi.Err[T](failure(err, abi.None[wit.State]()))
	}
	return abi.Ok[T, wit.Failure](value)
}

// all gives the provider's types of the kind K.
func all[K Type](p Provider) (types []K) {
	for _, t := range p.Types {
		if t, ok := t.(K); ok {
			types = append(types, t)
		}
	}
	return types
}

func named[K Type](p Provider, name string) (none K, found bool) {
	for _, t := range all[K](p) {
		if t.name() == name {
			return t, true
		}
	}
	return none, false
}

package sinter

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"sinter/internal/abi"
	"sinter/internal/effects"
	exports "sinter/internal/export_sinter_provider_lifecycle"
	reading "sinter/internal/export_sinter_provider_reading"
	lifecycle "sinter/internal/sinter_provider_lifecycle"
	wit "sinter/internal/sinter_provider_types"
	_ "sinter/internal/wit_exports"
)

type outcome = abi.Result[wit.Progress, wit.Failure]

// Serve makes the component answer for p. Call it from an init function: main never runs.
func Serve(p Provider) {
	exports.Describe = p.describe
	exports.Create = func(context wit.Context, operation wit.Operation, properties wit.Value) outcome {
		return p.operate(context, operation, true, func(t Type, call *Call) (abi.Option[wit.State], error) {
			return t.create(call, properties)
		})
	}
	exports.Update = func(context wit.Context, operation wit.Operation, old wit.Existing, properties wit.Value) outcome {
		return p.operate(context, operation, false, func(t Type, call *Call) (abi.Option[wit.State], error) {
			return t.update(call, old, properties)
		})
	}
	exports.Delete = func(context wit.Context, operation wit.Operation, old wit.Existing) outcome {
		return p.operate(context, operation, false, func(t Type, call *Call) (abi.Option[wit.State], error) {
			return abi.None[wit.State](), t.delete(call, old)
		})
	}
	exports.CheckComplete = func(context wit.Context, operation wit.Operation, check lifecycle.Check) outcome {
		creating := check.Verb.Tag() == wit.VerbCreate && !check.State.IsSome()
		// The create was accepted, so its object may exist without a state.
		effects.Wrote = creating
		return p.operate(context, operation, creating, func(t Type, call *Call) (abi.Option[wit.State], error) {
			return t.check(call, check)
		})
	}
	reading.Read = func(context wit.Context, id string, properties wit.Value, state abi.Option[wit.State]) reading.Outcome {
		found, err := run(p, context, wit.Operation{}, func(t Type, call *Call) (abi.Option[wit.Existing], error) {
			call.stored = state
			return t.read(call, id, properties)
		})
		if err != nil {
			return abi.Err[abi.Option[wit.Existing]](failure(err, abi.None[wit.State]()))
		}
		return abi.Ok[abi.Option[wit.Existing], wit.Failure](found)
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
	for _, t := range p.Types {
		manifest.ResourceTypes = append(manifest.ResourceTypes, t.describe())
	}
	return manifest
}

// With `creating`, the call is part of a create whose object the host does not know yet.
func (p Provider) operate(context wit.Context, operation wit.Operation, creating bool, work func(Type, *Call) (abi.Option[wit.State], error)) outcome {
	state, err := run(p, context, operation, work)
	var pending Pending
	switch {
	case err == nil:
		return abi.Ok[wit.Progress, wit.Failure](wit.MakeProgressDone(state))
	case errors.As(err, &pending):
		waiting := wit.Waiting{State: state, Checkpoint: pending.Checkpoint, RetryAfterMs: milliseconds(pending.RetryAfter)}
		if pending.Note != "" {
			waiting.Note = abi.Some(pending.Note)
		}
		return abi.Ok[wit.Progress, wit.Failure](wit.MakeProgressPending(waiting))
	}
	failed := failure(err, state)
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

func run[T any](p Provider, context wit.Context, operation wit.Operation, work func(Type, *Call) (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	index := slices.IndexFunc(p.Types, func(t Type) bool { return t.name() == context.TypeName })
	return work(p.Types[index], &Call{
		Stack:        context.Stack,
		ResourceName: context.ResourceName,
		UniqueName:   context.UniqueName,
		Config:       []byte(context.Config),
		Key:          operation.Key,
		Uncertain:    operation.Uncertain,
		Abandoned:    operation.Abandoned,
	})
}

func failure(err error, state abi.Option[wit.State]) wit.Failure {
	// Kind is numbered as the WIT's enum is, where zero is permanent.
	var kind Kind
	errors.As(err, &kind)
	var refusal effects.Refusal
	errors.As(err, &refusal)
	message := strings.ToValidUTF8(err.Error(), "?")
	return wit.Failure{Kind: uint8(kind), Message: message, State: state, RetryAfterMs: milliseconds(refusal.RetryAfter)}
}

func milliseconds(wait time.Duration) abi.Option[uint32] {
	if wait <= 0 {
		return abi.None[uint32]()
	}
	return abi.Some(uint32(min(wait.Milliseconds(), math.MaxUint32)))
}

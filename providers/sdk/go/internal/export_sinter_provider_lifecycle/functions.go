// Package export_sinter_provider_lifecycle holds what the generated exports call.
package export_sinter_provider_lifecycle

import (
	"sinter/internal/abi"
	lifecycle "sinter/internal/sinter_provider_lifecycle"
	wit "sinter/internal/sinter_provider_types"
)

var (
	Describe      = func() lifecycle.Manifest { panic("call sinter.Serve from an init function") }
	Create        func(wit.Context, wit.Operation, wit.Value) abi.Result[wit.Progress, wit.Failure]
	Update        func(wit.Context, wit.Operation, wit.Existing, wit.Value) abi.Result[wit.Progress, wit.Failure]
	Delete        func(wit.Context, wit.Operation, wit.Existing) abi.Result[wit.Progress, wit.Failure]
	CheckComplete func(wit.Context, wit.Operation, lifecycle.Check) abi.Result[wit.Progress, wit.Failure]
)

// Package export_sinter_provider_lifecycle holds what the generated exports call.
package export_sinter_provider_lifecycle

import (
	"github.com/sinter-sdk/sinter/internal/abi"
	lifecycle "github.com/sinter-sdk/sinter/internal/sinter_provider_lifecycle"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

var (
	Describe      = func() lifecycle.Manifest { panic("call sinter.Serve from an init function") }
	Create        func(wit.Context, wit.Operation, wit.Value) abi.Result[wit.Progress, wit.Failure]
	Update        func(wit.Context, wit.Operation, wit.Existing, wit.Value) abi.Result[wit.Progress, wit.Failure]
	Delete        func(wit.Context, wit.Operation, wit.Existing) abi.Result[wit.Progress, wit.Failure]
	CheckComplete func(wit.Context, wit.Operation, lifecycle.Check) abi.Result[wit.Progress, wit.Failure]
)

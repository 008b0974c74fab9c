// Package export_sinter_data_look_ups holds what the generated exports call.
package export_sinter_data_look_ups

import (
	"github.com/sinter-sdk/sinter/internal/abi"
	data "github.com/sinter-sdk/sinter/internal/sinter_data_look_ups"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

type Outcome = abi.Result[[]wit.Value, wit.Failure]

var (
	// The host asks this before anything else.
	Supported = func() []data.LookUpType { return nil }
	LookUp    func(wit.Context, wit.Value) Outcome
)

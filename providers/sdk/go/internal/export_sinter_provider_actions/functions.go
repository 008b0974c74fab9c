// Package export_sinter_provider_actions holds what the generated exports call.
package export_sinter_provider_actions

import (
	"github.com/sinter-sdk/sinter/internal/abi"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

var (
	Supported func(string) []string
	Act       func(wit.Context, wit.Operation, wit.Action, wit.Existing) abi.Result[wit.Progress, wit.Failure]
)

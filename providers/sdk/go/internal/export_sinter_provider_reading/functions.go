// Package export_sinter_provider_reading holds what the generated export calls.
package export_sinter_provider_reading

import (
	"github.com/sinter-sdk/sinter/internal/abi"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

type Outcome = abi.Result[abi.Option[wit.Existing], wit.Failure]

var Read func(wit.Context, string, wit.Value, abi.Option[wit.State]) Outcome

// Package export_sinter_provider_planning holds what the generated export calls.
package export_sinter_provider_planning

import (
	"github.com/sinter-sdk/sinter/internal/abi"
	planning "github.com/sinter-sdk/sinter/internal/sinter_provider_planning"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

type Outcome = abi.Result[planning.Proposal, wit.Failure]

var Plan func(wit.Context, abi.Option[wit.Existing], wit.Value, abi.Option[wit.ChildResult]) Outcome

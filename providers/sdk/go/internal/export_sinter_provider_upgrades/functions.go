// Package export_sinter_provider_upgrades holds what the generated export calls.
package export_sinter_provider_upgrades

import (
	"github.com/sinter-sdk/sinter/internal/abi"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

type Outcome = abi.Result[wit.Existing, wit.Failure]

var Upgrade func(wit.Context, uint32, wit.Existing) Outcome

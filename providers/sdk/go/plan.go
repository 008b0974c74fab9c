package sinter

import (
	"maps"
	"slices"

	"github.com/sinter-sdk/sinter/internal/abi"
	planning "github.com/sinter-sdk/sinter/internal/sinter_provider_planning"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

// Change is what it takes to bring an object to its properties.
type Change uint8

// These are numbered as in the WIT.
const (
	Keep Change = iota
	Create
	Update
	ReplaceCreateFirst
	ReplaceDeleteFirst
)

// Plan is a change as the schemas imply it, for a type's Plan function to amend.
type Plan[P, A any] struct {
	// Old is nil if there is no object yet.
	Old *Existing[P, A]
	// Properties has zero values at the places that are Unknown.
	Properties P
	// Unknown holds the places whose values come from resources that have yet to converge.
	Unknown []string

	Change Change
	// Because holds the places that force a replacement.
	Because []string
	// Attributes holds those that are known already, beyond what the schema says is stable or an echo.
	Attributes Object

	schema   schema
	old, new any
}

// Known says whether a place in the properties, and all within it, is known. "" is the whole.
func (p *Plan[P, A]) Known(pointer string) bool { return !overlaps(p.Unknown, pointer) }

// Changes says whether a place differs from the old properties, or may turn out to.
func (p *Plan[P, A]) Changes(pointer string) bool {
	return !p.Known(pointer) || canonical(find(p.old, p.schema, pointer)) != canonical(find(p.new, p.schema, pointer))
}

// imply works out a change as the host does for a type with no plan. What is half made or half deleted
// is replaced, unless it is `resumable`.
func imply[P, A any](of schema, old abi.Option[wit.Existing], properties wit.Value, resumable bool) *Plan[P, A] {
	plan := &Plan[P, A]{
		Old:        decodeSome(old, decodeExisting[P, A]),
		Properties: decode[P](properties),
		Unknown:    properties.Unknown,
		Change:     Create,
		Attributes: Object{},
		schema:     of,
		new:        decode[any](properties),
	}
	if plan.Old == nil {
		return plan
	}
	plan.old = decode[any](old.Some().Properties)
	plan.Because = slices.DeleteFunc(replacing(of, "", false), func(place string) bool { return !plan.Changes(place) })
	verb := old.Some().Unfinished.Some().Tag()
	unfinished := plan.Old.Unfinished && verb != wit.VerbAct
	switch {
	case len(plan.Because) > 0, unfinished && verb != wit.VerbUpdate && !resumable:
		plan.Change = ReplaceCreateFirst
	case unfinished, plan.Changes(""):
		plan.Change = Update
	default:
		plan.Change = Keep
	}
	return plan
}

// replacing gives the places whose change needs a new object. With `all`, that is each field of `of`.
func replacing(of schema, place string, all bool) (places []string) {
	fields, _ := of["properties"].(schema)
	all = all || isMarked(of, "x-replace")
	if all && (place != "" || len(fields) == 0) {
		return []string{place}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		places = append(places, replacing(partOf(of, name), place+"/"+escapeKey(name), all)...)
	}
	return places
}

// proposal leaves the attributes that are stable or echoes to the host.
func (p *Plan[P, A]) proposal(attributes schema, old abi.Option[wit.Existing]) planning.Proposal {
	proposal := planning.Proposal{Change: uint8(p.Change), Attributes: nothingKnown()}
	if p.Change >= ReplaceCreateFirst {
		proposal.Because = p.Because
	}
	if p.Change == Keep && old.IsSome() {
		proposal.Attributes = old.Some().State.Attributes
	} else if fields, _ := attributes["properties"].(schema); len(p.Attributes) > 0 {
		var unknown []string
		for name := range fields {
			if _, known := p.Attributes[name]; !known {
				p.Attributes[name], unknown = nil, append(unknown, "/"+escapeKey(name))
			}
		}
		proposal.Attributes = wit.Value{Data: encode(p.Attributes).Data, Unknown: unknown}
	}
	return proposal
}

func nothingKnown() wit.Value { return wit.Value{Data: "null", Unknown: []string{""}} }

package sinter

import (
	"reflect"

	data "github.com/sinter-sdk/sinter/internal/sinter_data_look_ups"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

// LookUp is what a template's `data` section can ask for. P says which object is wanted, and A is what a
// template can read of it. A Resource may have the same name.
type LookUp[P, A any] struct {
	Name, Description string
	// Find runs with read-only grants. Unless exactly one object matches the host fails the look-up, so it
	// may stop at the second.
	Find func(call *Call, properties P) ([]Match[A], error)
}

// Match is an object that a LookUp found.
type Match[A any] struct {
	Attributes A
	// Secret holds the places in Attributes that are secret, beyond those that the schema marks.
	Secret []string
}

type finder interface {
	Type
	describe() data.LookUpType
	find(*Call, wit.Value) ([]wit.Value, error)
}

func (l LookUp[P, A]) name() string { return l.Name }

func (l LookUp[P, A]) describe() data.LookUpType {
	return data.LookUpType{
		Name:             l.Name,
		Description:      l.Description,
		PropertiesSchema: encode(schemaOf(reflect.TypeFor[P]())).Data,
		AttributesSchema: encode(schemaOf(reflect.TypeFor[A]())).Data,
	}
}

func (l LookUp[P, A]) find(call *Call, properties wit.Value) (found []wit.Value, err error) {
	matches, err := l.Find(call, decode[P](properties))
	for _, match := range matches {
		found = append(found, encode(match.Attributes, match.Secret...))
	}
	return found, err
}

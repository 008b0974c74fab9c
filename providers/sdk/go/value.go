package sinter

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/sinter-sdk/sinter/internal/abi"
	wit "github.com/sinter-sdk/sinter/internal/sinter_provider_types"
)

var (
	escapeKey   = strings.NewReplacer("~", "~0", "/", "~1").Replace
	unescapeKey = strings.NewReplacer("~0", "~", "~1", "/").Replace
)

func encode(data any, secret ...string) wit.Value {
	text, err := json.Marshal(data)
	if err != nil {
		panic(err)
	}
	return wit.Value{Data: string(text), Secret: secret}
}

func decode[T any](value wit.Value) (data T) {
	decoder := json.NewDecoder(strings.NewReader(value.Data))
	decoder.UseNumber()
	if err := decoder.Decode(&data); err != nil {
		panic(err)
	}
	return data
}

func encodeState[A any](state State[A]) wit.State {
	attributes := encode(state.Attributes, state.Secret...)
	return wit.State{Id: state.ID, Reference: optional(state.Reference), Attributes: attributes, Private: state.Private}
}

func decodeState[A any](state wit.State) State[A] {
	return State[A]{state.Id, decode[A](state.Attributes), state.Private, state.Attributes.Secret, state.Reference.Some()}
}

// decodeExisting refuses what lacks a required property, whose zero value would address another object.
func decodeExisting[P, A any](old wit.Existing) Existing[P, A] {
	required, _ := schemaOf(reflect.TypeFor[P]())["required"].([]string)
	stored := decode[Object](old.Properties)
	for _, name := range required {
		if _, found := stored[name]; !found && decode[Object](encode(new(P)))[name] != nil {
			panic(fmt.Sprintf("the stored properties lack `%s`: raise StateVersion, and add it in Upgrade", name))
		}
	}
	return Existing[P, A]{decode[P](old.Properties), decodeState[A](old.State), old.Unfinished.IsSome(), old.Properties.Secret}
}

// decodeSome gives nil for none.
func decodeSome[W, T any](option abi.Option[W], decode func(W) T) *T {
	if !option.IsSome() {
		return nil
	}
	decoded := decode(option.Some())
	return &decoded
}

func optional(text string) abi.Option[string] {
	if text == "" {
		return abi.None[string]()
	}
	return abi.Some(strings.ToValidUTF8(text, "?"))
}

// overlaps says whether one of the places is `pointer`, or lies above or below it.
func overlaps(places []string, pointer string) bool {
	return slices.ContainsFunc(places, func(place string) bool {
		return strings.HasPrefix(place+"/", pointer+"/") || strings.HasPrefix(pointer, place+"/")
	})
}

// find gives the part of a value at `pointer`, or nil, and the part of its schema that describes that.
func find(value any, of schema, pointer string) (any, schema) {
	for _, key := range strings.Split(pointer, "/")[1:] {
		key = unescapeKey(key)
		entries, _ := value.(Object)
		items, _ := value.([]any)
		value, of = entries[key], partOf(of, key)
		if index, err := strconv.Atoi(key); err == nil && index >= 0 && index < len(items) {
			value = items[index]
		}
	}
	return value, of
}

func partOf(of schema, key string) schema {
	fields, _ := of["properties"].(schema)
	for _, part := range []any{fields[key], of["additionalProperties"], of["items"]} {
		if part, ok := part.(schema); ok {
			return part
		}
	}
	return nil
}

// canonical gives one spelling for all values that mean the same.
func canonical(value any, of schema) string {
	var parts []string
	switch value := value.(type) {
	case Object:
		for key, entry := range value {
			parts = append(parts, strconv.Quote(key)+":"+canonical(entry, partOf(of, key)))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, canonical(item, partOf(of, "")))
		}
		if isMarked(of, "x-unordered") {
			slices.Sort(parts)
		}
		return "[" + strings.Join(parts, ",") + "]"
	case json.Number:
		if text := value.String(); strings.Contains(text, ".") && !strings.ContainsAny(text, "eE") {
			return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
	}
	return encode(value).Data
}

func isMarked(of schema, keyword string) bool {
	return encode(of[keyword]).Data == "true"
}

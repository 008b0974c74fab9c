package sinter

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

type schema = map[string]any

func schemaOf(t reflect.Type) schema {
	switch kind := t.Kind(); {
	case kind == reflect.Interface || t == reflect.TypeFor[json.RawMessage]():
		return schema{}
	case kind == reflect.Pointer:
		return schemaOf(t.Elem())
	case kind == reflect.String || t == reflect.TypeFor[[]byte]():
		return schema{"type": "string"}
	case kind == reflect.Bool:
		return schema{"type": "boolean"}
	case kind >= reflect.Int && kind <= reflect.Int64:
		return schema{"type": "integer"}
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		return schema{"type": "integer", "minimum": 0}
	case kind == reflect.Float32 || kind == reflect.Float64:
		return schema{"type": "number"}
	case kind == reflect.Slice:
		// A nil slice or map is written as null.
		return schema{"type": []string{"array", "null"}, "items": schemaOf(t.Elem())}
	case kind == reflect.Map:
		return schema{"type": []string{"object", "null"}, "additionalProperties": schemaOf(t.Elem())}
	case kind == reflect.Struct:
		return structSchema(t)
	}
	panic(fmt.Sprintf("%v has no JSON form", t))
}

func structSchema(t reflect.Type) schema {
	properties, required := schema{}, []string{}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || field.Anonymous || name == "-" {
			continue
		}
		if name == "" {
			name = field.Name
		}
		property := fieldSchema(field)
		properties[name] = property
		if property["default"] == nil && !strings.Contains(options, "omit") {
			required = append(required, name)
		}
	}
	return schema{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func fieldSchema(field reflect.StructField) schema {
	property := schemaOf(field.Type)
	if description, ok := field.Tag.Lookup("doc"); ok {
		property["description"] = description
	}
	if text, ok := field.Tag.Lookup("default"); ok && property["type"] == "string" {
		property["default"] = text
	} else if ok {
		property["default"] = literal(text)
	}
	for mark := range strings.SplitSeq(field.Tag.Get("sinter"), ",") {
		if keyword, text, ok := strings.Cut(mark, "="); ok {
			property[keyword] = literal(text)
		} else if mark != "" {
			property["x-"+mark] = true
		}
	}
	return property
}

// literal reads text as JSON if it is JSON, and as a string otherwise.
func literal(text string) any {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return text
}

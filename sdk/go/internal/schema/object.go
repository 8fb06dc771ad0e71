package schema

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/parley/parley/sdk/go/internal/wire"
)

// Plain is a schema as JSON decodes it.
type Plain = map[string]any

// propertyName is what Anthropic takes at the top of a tool's schema.
var propertyName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// member returns an object in a schema, or nil.
func member(schema Plain, keyword string) Plain {
	object, _ := schema[keyword].(Plain)
	return object
}

// list returns a list in a schema. A single value counts as a list of one.
func list(schema Plain, keyword string) []any {
	value, present := schema[keyword]
	if many, isList := value.([]any); isList || !present {
		return many
	}
	return []any{value}
}

func hasAny(schema Plain, keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return schema[keyword] != nil })
}

// ForAnswer returns a schema of a plain object, as providers need. Any other becomes the property answer of one.
func ForAnswer(schema any) (object Plain, wrapped bool) {
	if top, _ := schema.(Plain); isPlainObject(top) {
		return portable(top, ""), false
	}
	return wrap(schema, "answer"), true
}

// ForTool is ForAnswer for a tool's arguments, where the property is input.
func ForTool(schema any) (object Plain, wrapped bool) {
	top, _ := schema.(Plain)
	isOdd := func(name string) bool { return !propertyName.MatchString(name) }
	if isPlainObject(top) && !slices.ContainsFunc(namesInOrder(top), isOdd) {
		return portable(top, ""), false
	}
	return wrap(schema, "input"), true
}

func isPlainObject(schema Plain) bool {
	return schema["type"] == "object" && !hasAny(schema, "anyOf", "oneOf", "allOf", "not", "enum")
}

func wrap(schema any, property string) Plain {
	inner := portable(schema, "/properties/"+property)
	object := Plain{"type": "object", "properties": Plain{property: inner}, "required": []any{property}, "additionalProperties": false}
	for _, keyword := range []string{"$defs", "definitions"} {
		if definitions, present := inner[keyword]; present {
			object[keyword] = definitions
			delete(inner, keyword)
		}
	}
	return object
}

// portable writes each schema as an object, gives each array its items, and points references at where the root has moved to.
func portable(schema any, root string) Plain {
	if schema == false {
		return Plain{"not": Plain{}}
	}
	given, _ := schema.(Plain)
	out := Plain{}
	for keyword, value := range given {
		switch keyword {
		case "$schema", "$id":
		case "$ref":
			out[keyword] = moved(value, root)
		case "properties", "patternProperties", "$defs", "definitions":
			named := Plain{}
			for name, each := range member(given, keyword) {
				named[name] = portable(each, root)
			}
			out[keyword] = named
		case "items", "prefixItems", "anyOf", "oneOf", "allOf", "not", "additionalProperties":
			out[keyword] = portableWithin(value, root)
		default:
			out[keyword] = value
		}
	}
	if slices.Contains(list(out, "type"), "array") && out["items"] == nil {
		out["items"] = Plain{}
	}
	return out
}

func portableWithin(value any, root string) any {
	if value == false {
		return false
	}
	many, isList := value.([]any)
	if !isList {
		return portable(value, root)
	}
	out := make([]any, len(many))
	for i, each := range many {
		out[i] = portable(each, root)
	}
	return out
}

func moved(reference any, root string) any {
	text, _ := reference.(string)
	if text == "#" || strings.HasPrefix(text, "#/properties/") {
		return "#" + root + text[1:]
	}
	return reference
}

// namesInOrder returns an object's required properties, and then the others.
func namesInOrder(schema Plain) (names []string) {
	rest := maps.Clone(member(schema, "properties"))
	for _, required := range list(schema, "required") {
		if name, _ := required.(string); rest[name] != nil {
			names = append(names, name)
			delete(rest, name)
		}
	}
	return append(names, slices.Sorted(maps.Keys(rest))...)
}

// InOrder returns a schema whose properties are encoded in the order of its required ones, and not of the alphabet.
// A model writes them in that order, so a field for its reasons must stay ahead of that for its verdict.
func InOrder(schema Plain) Plain {
	out := Plain{}
	for keyword, value := range schema {
		out[keyword] = inOrder(value)
	}
	if properties := member(out, "properties"); properties != nil {
		out["properties"] = orderedObject{namesInOrder(schema), properties}
	}
	return out
}

func inOrder(value any) any {
	switch value := value.(type) {
	case Plain:
		return InOrder(value)
	case []any:
		out := make([]any, len(value))
		for i, each := range value {
			out[i] = inOrder(each)
		}
		return out
	default:
		return value
	}
}

type orderedObject struct {
	names   []string
	members Plain
}

func (o orderedObject) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(o.names))
	for i, name := range o.names {
		alone, err := wire.Encode(Plain{name: o.members[name]})
		if err != nil {
			return nil, err
		}
		members[i] = alone[1 : len(alone)-1]
	}
	return json.RawMessage("{" + string(bytes.Join(members, []byte(","))) + "}"), nil
}

package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/parley/parley/sdk/go/internal/wire"
)

// Dialect is what one provider's enforcement of a schema differs in.
type Dialect struct {
	// AllRequired says that an optional property must be required, and null instead.
	AllRequired bool
	Recursive   bool
}

// The dialects of the providers. Anthropic's library reduces a schema further.
var (
	OpenAI    = Dialect{AllRequired: true, Recursive: true}
	Anthropic = Dialect{}
)

var (
	formats = []any{"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
	bounds  = []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
	// kept has the keywords that a provider is given as they are, by type.
	kept = map[string][]string{"integer": bounds, "number": bounds, "array": {"minItems", "maxItems"}}
	// told has the keywords that the model is only told of, in the description.
	told = []string{"default", "format", "maxLength", "minLength", "not", "pattern", "prefixItems", "uniqueItems"}
)

// Reduce returns a schema from ForAnswer or ForTool as one that a provider can enforce, or says what in it cannot be expressed.
// The result allows more than the whole does, so check each answer against that.
func Reduce(whole Plain, dialect Dialect) (Plain, error) {
	r := reducer{dialect, whole, Plain{}}
	reduced, err := r.reduce(whole, "#")
	if err == nil && len(r.definitions) > 0 {
		reduced["$defs"] = r.definitions
	}
	return reduced, err
}

type reducer struct {
	Dialect
	root Plain
	// definitions has those that are referred to. One that is still being reduced is nil.
	definitions Plain
}

func (r reducer) reduce(schema any, path string) (Plain, error) {
	node, _ := schema.(Plain)
	variants, err := r.variants(node, path)
	if err != nil {
		return nil, err
	}
	description := describe(node)
	reduced := Plain{"anyOf": variants}
	// A reference can have nothing beside it.
	if only := variants[0].(Plain); len(variants) == 1 && (description == "" || only["$ref"] == nil) {
		reduced = only
	}
	if description != "" {
		reduced["description"] = description
	}
	return reduced, nil
}

// variants returns at least one schema, of which a value must fit any.
func (r reducer) variants(node Plain, path string) (variants []any, _ error) {
	if reference, isReference := node["$ref"].(string); isReference {
		return []any{Plain{"$ref": reference}}, r.follow(reference, path)
	}
	options := slices.Concat(list(node, "anyOf"), list(node, "oneOf"), list(node, "allOf"))
	if len(options) > 0 && node["properties"] != nil || len(options) > 1 && node["allOf"] != nil {
		return nil, fmt.Errorf("%s must fit several schemas at once", path)
	}
	for _, option := range options {
		variant, err := r.reduce(option, path)
		if err != nil {
			return nil, err
		}
		variants = append(variants, variant)
	}
	if len(options) > 0 {
		return variants, nil
	}
	if values := slices.Concat(list(node, "enum"), constant(node)); len(values) > 0 {
		return enums(values, path)
	}
	for _, name := range list(node, "type") {
		variant, err := r.ofType(node, name, path)
		if err != nil {
			return nil, err
		}
		variants = append(variants, variant)
	}
	if variants == nil {
		return nil, fmt.Errorf("%s can be any value; give it a type", path)
	}
	return variants, nil
}

func constant(node Plain) []any {
	if value, present := node["const"]; present {
		return []any{value}
	}
	return nil
}

func (r reducer) follow(reference, path string) (err error) {
	name, isDefinition := strings.CutPrefix(reference, "#/$defs/")
	reduced, seen := r.definitions[name]
	if reference == "#" || seen && reduced == nil {
		if !r.Recursive {
			return fmt.Errorf("%s is recursive", path)
		}
		return nil
	}
	definition := member(r.root, "$defs")[name]
	if !isDefinition || definition == nil {
		return fmt.Errorf("%s refers to %s, which is not in $defs", path, reference)
	}
	if !seen {
		r.definitions[name] = nil
		r.definitions[name], err = r.reduce(definition, reference)
	}
	return err
}

// enums returns one for each type among the values.
func enums(values []any, path string) (variants []any, _ error) {
	byType := map[string][]any{}
	for _, value := range values {
		switch value.(type) {
		case string:
			byType["string"] = append(byType["string"], value)
		case json.Number:
			byType["number"] = append(byType["number"], value)
		case bool:
			byType["boolean"] = append(byType["boolean"], value)
		case nil:
			byType["null"] = nil
		default:
			return nil, fmt.Errorf("%s has an object or an array as a constant", path)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		variant := Plain{"type": name}
		if name != "null" {
			variant["enum"] = byType[name]
		}
		variants = append(variants, variant)
	}
	return variants, nil
}

func (r reducer) ofType(node Plain, name any, path string) (reduced Plain, err error) {
	if name == "object" {
		return r.object(node, path)
	}
	text, _ := name.(string)
	reduced = Plain{"type": text}
	for _, keyword := range kept[text] {
		if node[keyword] != nil {
			reduced[keyword] = node[keyword]
		}
	}
	if name == "string" && hasKnownFormat(node) {
		reduced["format"] = node["format"]
	}
	if name == "array" {
		items := node["items"]
		if tuple := list(node, "prefixItems"); tuple != nil {
			if rest := member(node, "items"); len(rest) > 0 {
				tuple = append(slices.Clip(tuple), rest)
			}
			items = Plain{"anyOf": tuple}
		}
		reduced["items"], err = r.reduce(items, path+"/items")
	}
	return reduced, err
}

func (r reducer) object(node Plain, path string) (Plain, error) {
	declared := member(node, "properties")
	extra := node["additionalProperties"]
	isOpen := extra != false && (extra != nil || declared == nil)
	if len(declared) == 0 && isOpen || node["patternProperties"] != nil {
		return nil, fmt.Errorf("%s is a map; use a list of objects with a key and a value", path)
	}
	properties, required := Plain{}, []any{}
	for _, name := range namesInOrder(node) {
		property, err := r.reduce(declared[name], path+"/"+name)
		if err != nil {
			return nil, err
		}
		isRequired := slices.Contains(list(node, "required"), any(name))
		if isRequired || r.AllRequired {
			required = append(required, name)
		}
		if !isRequired && r.AllRequired && !allowsNull(r.root, declared[name]) {
			property = Plain{"anyOf": []any{property, Plain{"type": "null"}}}
		}
		properties[name] = property
	}
	return Plain{"type": "object", "properties": properties, "required": required, "additionalProperties": false}, nil
}

func hasKnownFormat(node Plain) bool {
	format, _ := node["format"].(string)
	return slices.Contains(formats, any(format))
}

func describe(node Plain) string {
	var notes []string
	for _, keyword := range told {
		if node[keyword] != nil && (keyword != "format" || !hasKnownFormat(node)) {
			value, _ := wire.Encode(node[keyword]) // It came from JSON.
			notes = append(notes, keyword+": "+string(value))
		}
	}
	description, _ := node["description"].(string)
	if notes == nil {
		return description
	}
	return strings.TrimSpace(description + " (" + strings.Join(notes, ", ") + ")")
}

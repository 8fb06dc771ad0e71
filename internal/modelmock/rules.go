package modelmock

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	// hardPattern finds what neither provider's grammar has: lookaround, backreferences and word boundaries.
	hardPattern = regexp.MustCompile(`\(\?<?[=!]|\\[1-9bB]`)
)

func isIn(word, words string) bool { return slices.Contains(strings.Fields(words), word) }

func checkFields(object gjson.Result, known string) error {
	for name := range object.Map() {
		if !isIn(name, known) {
			return fmt.Errorf("%s is not permitted", name)
		}
	}
	return nil
}

func checkRange(request gjson.Result, field string, least, most float64) error {
	if value := request.Get(field); value.Type != gjson.Null && (value.Type != gjson.Number || value.Num < least || value.Num > most) {
		return fmt.Errorf("%s must be from %v to %v", field, least, most)
	}
	return nil
}

func checkToolNames(names gjson.Result) error {
	taken := map[string]bool{}
	for _, name := range names.Array() {
		if !toolName.MatchString(name.Str) || taken[name.Str] {
			return fmt.Errorf("the name of the tool %s must be unique and match %s", name.Raw, toolName)
		}
		taken[name.Str] = true
	}
	return nil
}

func checkRoot(schema gjson.Result) error {
	if schema.Get("type").Str != "object" {
		return errors.New("the schema must have the type object")
	}
	for keyword := range strings.FieldsSeq("anyOf oneOf allOf enum not") {
		if schema.Get(keyword).Exists() {
			return fmt.Errorf("the schema must not have %s at the top", keyword)
		}
	}
	return nil
}

// walk visits a schema and all those in it.
func walk(schema gjson.Result, visit func(gjson.Result) error) error {
	if err := visit(schema); err != nil {
		return err
	}
	for keyword, value := range schema.Map() {
		var below []gjson.Result
		switch {
		case isIn(keyword, "properties $defs definitions"):
			below = value.Get("@values").Array()
		case isIn(keyword, "items prefixItems anyOf oneOf allOf"), keyword == "additionalProperties" && value.IsObject():
			below = value.Array()
		}
		for _, each := range below {
			if err := walk(each, visit); err != nil {
				return fmt.Errorf("%s: %w", keyword, err)
			}
		}
	}
	return nil
}

func hasType(schema gjson.Result, name string) bool {
	return slices.ContainsFunc(schema.Get("type").Array(), func(t gjson.Result) bool { return t.Str == name })
}

// resolve follows a reference within a schema.
func resolve(root gjson.Result, reference string) gjson.Result {
	segments := strings.Split(reference, "/")
	if segments[0] != "#" {
		return gjson.Result{}
	}
	for _, segment := range segments[1:] {
		root = root.Map()[segment]
	}
	return root
}

// checkGrammar has the rules that both providers have for a schema which they enforce.
func checkGrammar(root, schema gjson.Result, keywords, formats string) error {
	fields := schema.Map()
	format, reference := fields["format"], fields["$ref"]
	switch {
	case !slices.ContainsFunc(strings.Fields("type anyOf allOf $ref enum const"), func(k string) bool { return fields[k].Exists() }):
		return fmt.Errorf("the schema %s must have a type", schema.Raw)
	case hasType(schema, "object") && fields["additionalProperties"].Type != gjson.False:
		return errors.New("additionalProperties must be false")
	case format.Exists() && !isIn(format.Str, formats):
		return fmt.Errorf("the format %s is not supported", format.Raw)
	case hardPattern.MatchString(fields["pattern"].Str):
		return fmt.Errorf("the pattern %s is not supported", fields["pattern"].Raw)
	case reference.Exists() && !resolve(root, reference.Str).Exists():
		return fmt.Errorf("the reference %s is not to this schema", reference.Raw)
	}
	return checkFields(schema, keywords+" $schema $defs definitions $ref title description type enum const anyOf properties required additionalProperties items format pattern")
}

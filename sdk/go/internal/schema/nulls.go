package schema

import (
	"slices"
	"strings"
)

// DropNulls removes from a value each null that stands for an optional property which is left out, and reports whether there was one.
func DropNulls(whole Plain, value any) bool { return dropNulls(whole, []any{whole}, value) }

// dropNulls takes a value that may fit any of the schemas.
func dropNulls(root Plain, schemas []any, value any) (dropped bool) {
	candidates := shapes(root, schemas, map[string]bool{})
	items, _ := value.([]any)
	for _, item := range items {
		var below []any
		for _, shape := range candidates {
			below = slices.Concat(below, list(shape, "items"), list(shape, "prefixItems"))
		}
		dropped = dropNulls(root, below, item) || dropped
	}
	object, _ := value.(Plain)
	for name, each := range object {
		var below []any
		isOptional := false
		for _, shape := range candidates {
			if declared := member(shape, "properties")[name]; declared != nil {
				below = append(below, declared)
				isOptional = isOptional || !slices.Contains(list(shape, "required"), any(name))
			}
		}
		if each == nil && isOptional && !allowsNull(root, below...) {
			delete(object, name)
			dropped = true
		}
		dropped = dropNulls(root, below, each) || dropped
	}
	return dropped
}

func allowsNull(root Plain, schemas ...any) bool {
	return slices.ContainsFunc(shapes(root, schemas, map[string]bool{}), func(shape Plain) bool {
		if values := slices.Concat(list(shape, "enum"), constant(shape)); len(values) > 0 {
			return slices.Contains(values, nil)
		}
		return slices.Contains(list(shape, "type"), "null") || !hasAny(shape, "type", "$ref", "anyOf", "oneOf", "allOf")
	})
}

// shapes returns the schemas, with those that they refer to or choose among.
func shapes(root Plain, schemas []any, followed map[string]bool) (all []Plain) {
	for _, schema := range schemas {
		node, _ := schema.(Plain)
		options := slices.Concat(list(node, "anyOf"), list(node, "oneOf"), list(node, "allOf"))
		if reference, isReference := node["$ref"].(string); isReference && !followed[reference] {
			followed[reference] = true
			target := root
			for _, segment := range strings.Split(reference, "/")[1:] {
				target = member(target, segment)
			}
			options = append(options, target)
		}
		all = append(append(all, node), shapes(root, options, followed)...)
	}
	return all
}

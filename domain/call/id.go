package call

import (
	"strings"

	"github.com/parley/parley/domain/fault"
)

// A call's id is its path: the root's id, which names the tree's stream, and
// then its number among its parent's children at each level, as in <root>.2.1.
func wellFormed(id string) bool {
	root, path, nested := strings.Cut(id, ".")
	if len(root) < 32 || len(root) > 36 || strings.Trim(root, "0123456789abcdef-") != "" || strings.Count(path, ".") >= MaxDepth {
		return false
	}
	for number := range strings.SplitSeq(path, ".") {
		if nested && (number == "" || len(number) > 9 || number[0] == '0' || strings.Trim(number, "0123456789") != "") {
			return false
		}
	}
	return true
}

// CheckID refuses text that cannot be a call's id.
func CheckID(field, id string) error {
	if id == "" {
		return fault.InvalidField.At(field, "is required")
	}
	if !wellFormed(id) {
		return Unknown(field)
	}
	return nil
}

// Unknown is the refusal for an id that names no call which the caller may know of.
func Unknown(field string) error { return fault.NotFound.At(field, "there is no such call") }

// RootOf returns the id of the root of a call's tree.
func RootOf(id string) string {
	root, _, _ := strings.Cut(id, ".")
	return root
}

// parentOf returns "" for a root.
func parentOf(id string) string { return id[:max(0, strings.LastIndexByte(id, '.'))] }

// sortKey puts a parent before its children, and those in the order that they were made.
func sortKey(id string) string {
	var key strings.Builder
	for _, number := range strings.Split(id, ".")[1:] {
		key.WriteByte(byte('a' + len(number)))
		key.WriteString(number)
	}
	return key.String()
}

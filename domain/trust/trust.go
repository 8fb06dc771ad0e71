// Package trust ranks where work came from.
package trust

import (
	"slices"

	"github.com/parley/parley/domain/fault"
)

// Level is how far the origin of some work is trusted.
type Level string

// The levels, from best to worst.
const (
	Signed    Level = "trusted_internal_signed"
	Internal  Level = "trusted_internal_unsigned"
	Customer  Level = "semi_trusted_customer"
	External  Level = "untrusted_external"
	Malicious Level = "malicious_suspected"
	Unknown   Level = "unknown"
)

// Levels lists every level, from best to worst.
func Levels() []Level { return []Level{Signed, Internal, Customer, External, Malicious, Unknown} }

// Check refuses a level that does not exist. The empty one passes.
func (l Level) Check() error {
	if l != "" && !slices.Contains(Levels(), l) {
		return fault.InvalidField.At("trust", "%.40q is not one of %s", l, Levels())
	}
	return nil
}

// Lowest returns the worst of the levels, passing over empty ones.
func Lowest(levels ...Level) (lowest Level) {
	for _, level := range levels {
		if slices.Index(Levels(), level) > slices.Index(Levels(), lowest) {
			lowest = level
		}
	}
	return lowest
}

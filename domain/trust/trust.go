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
	Signed   Level = "trusted_internal_signed"
	Internal Level = "trusted_internal_unsigned"
	// Unknown ranks above what came from outside, or claiming it would shed that label.
	Unknown   Level = "unknown"
	Customer  Level = "semi_trusted_customer"
	External  Level = "untrusted_external"
	Malicious Level = "malicious_suspected"
)

// Levels lists every level, from best to worst.
func Levels() []Level { return []Level{Signed, Internal, Unknown, Customer, External, Malicious} }

// Rank is a level's place in Levels, and -1 for the empty one.
func (l Level) Rank() int { return slices.Index(Levels(), l) }

// Tainted reports whether the level is below that of the mesh's own work.
func (l Level) Tainted() bool { return l.Rank() > Internal.Rank() }

// Hostile reports whether input at this level may be an attack.
func (l Level) Hostile() bool { return l.Rank() >= External.Rank() }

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
		if level.Rank() > lowest.Rank() {
			lowest = level
		}
	}
	return lowest
}

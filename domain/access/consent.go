package access

import (
	"slices"

	"github.com/parley/parley/domain/fault"
)

// Consent is how much a caller lets be done on its behalf.
type Consent string

// The levels of consent, from least to most.
const (
	ConsentRead    Consent = "read"
	ConsentExecute Consent = "execute"
	ConsentAdmin   Consent = "admin"
)

var consents = []Consent{"", ConsentRead, ConsentExecute, ConsentAdmin}

// Check refuses a level that does not exist. The empty one passes.
func (c Consent) Check() error {
	if !slices.Contains(consents, c) {
		return fault.InvalidField.At("consent", "%.40q is not read, execute or admin", c)
	}
	return nil
}

// Exceeds reports whether c allows more than other.
func (c Consent) Exceeds(other Consent) bool {
	return slices.Index(consents, c) > slices.Index(consents, other)
}

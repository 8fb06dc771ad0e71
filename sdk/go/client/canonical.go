package client

import (
	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/sdk/go/internal/wire"
)

// Canonical returns a value's JSON in the form that Parley hashes, for actions and for credentials.
func Canonical(value any) ([]byte, error) {
	encoded, err := wire.Encode(value)
	if err != nil {
		return nil, err
	}
	return canon.Form(encoded)
}

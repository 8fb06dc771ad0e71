package ai

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/parley/parley/sdk/go/internal/schema"
	"github.com/parley/parley/sdk/go/internal/wire"
)

// shape is the whole schema of a type.
type shape struct {
	derived  *jsonschema.Schema
	resolved *jsonschema.Resolved
	encoded  json.RawMessage
}

func shapeOf[T any]() (s *shape, err error) {
	s = new(shape)
	if s.derived, err = schema.For[T](); err != nil {
		return nil, err
	}
	if s.resolved, err = s.derived.Resolve(nil); err != nil {
		return nil, err
	}
	s.encoded, err = wire.Encode(s.derived)
	return s, err
}

func parse[T any](text json.RawMessage, s *shape) (result T, err error) {
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		return result, err
	}
	if err := s.resolved.Validate(value); err != nil {
		return result, err
	}
	return wire.As[T](text)
}

// decoded takes a schema that is missing for one that allows anything.
func decoded(encoded json.RawMessage) any {
	whole, _ := wire.As[any](encoded)
	return whole
}

// withoutNulls undoes what a strict provider has a model do, which is to write null for a property that it leaves out.
func withoutNulls(whole schema.Plain, text json.RawMessage) json.RawMessage {
	value, err := wire.As[any](text)
	if err != nil || !json.Valid(text) || !schema.DropNulls(whole, value) {
		return text
	}
	encoded, _ := wire.Encode(value) // It came from JSON.
	return encoded
}

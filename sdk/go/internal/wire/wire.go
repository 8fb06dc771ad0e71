// Package wire is encoding/json without its two habits that alter data.
package wire

import (
	"bytes"
	"encoding/json"
)

// Encode leaves <, > and & as they are.
func Encode(value any) (json.RawMessage, error) {
	var encoded bytes.Buffer
	out := json.NewEncoder(&encoded)
	out.SetEscapeHTML(false)
	err := out.Encode(value)
	return bytes.TrimSpace(encoded.Bytes()), err
}

// Decode keeps the digits of a number that goes into an any.
func Decode(encoded []byte, into any) error {
	in := json.NewDecoder(bytes.NewReader(encoded))
	in.UseNumber()
	return in.Decode(into)
}

// As is Decode for a new value.
func As[T any](encoded []byte) (value T, err error) {
	err = Decode(encoded, &value)
	return value, err
}

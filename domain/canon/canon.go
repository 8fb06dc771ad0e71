// Package canon is aegis-jcs-1, the canonical JSON that actions and receipts are
// hashed in. Unlike RFC 8785, it sorts keys by code point and keeps numbers as written.
package canon

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/parley/parley/domain/codec"
)

// Form returns the canonical form of one JSON value. It refuses duplicate keys
// and lone surrogates, which would let two values look alike.
func Form(value []byte) ([]byte, error) {
	var checked codec.Raw
	if err := codec.Decode(value, &checked); err != nil {
		return nil, err
	}
	if err := codec.CheckDepth("", checked); err != nil {
		return nil, err
	}
	return appendNext(make([]byte, 0, len(checked)), jsontext.NewDecoder(bytes.NewBuffer(checked)))
}

// Of returns the canonical form of a Go value, whose nesting the caller has bounded.
func Of(value any) ([]byte, error) {
	encoded, err := codec.Encode(value)
	if err != nil {
		return nil, err
	}
	return appendNext(make([]byte, 0, len(encoded)), jsontext.NewDecoder(bytes.NewBuffer(encoded)))
}

// Sum is the lower-case hex SHA-256 of what is in canonical form already.
func Sum(form []byte) string {
	sum := sha256.Sum256(form)
	return hex.EncodeToString(sum[:])
}

// ShortSum is the first half of the Sum of a text, which is enough to name it.
func ShortSum(text string) string { return Sum([]byte(text))[:32] }

func appendNext(out []byte, in *jsontext.Decoder) ([]byte, error) {
	token, err := in.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return appendObject(out, in)
	case '[':
		return appendArray(out, in)
	case '"':
		return jsontext.AppendQuote(out, token.String())
	default:
		return append(out, token.String()...), nil
	}
}

func appendArray(out []byte, in *jsontext.Decoder) (_ []byte, err error) {
	out = append(out, '[')
	for i := 0; in.PeekKind() != ']'; i++ {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendNext(out, in); err != nil {
			return nil, err
		}
	}
	_, err = in.ReadToken()
	return append(out, ']'), err
}

type member struct {
	name  string
	value []byte
}

func appendObject(out []byte, in *jsontext.Decoder) (_ []byte, err error) {
	members := make([]member, 0, 8)
	values := make([]byte, 0, 128)
	for in.PeekKind() != '}' {
		name, err := in.ReadToken()
		if err != nil {
			return nil, err
		}
		m := member{name: name.String()}
		begin := len(values)
		if values, err = appendNext(values, in); err != nil {
			return nil, err
		}
		m.value = values[begin:]
		members = append(members, m)
	}
	// The order of UTF-8 bytes is that of code points.
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	out = append(out, '{')
	for i, m := range members {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = jsontext.AppendQuote(out, m.name); err != nil {
			return nil, err
		}
		out = append(append(out, ':'), m.value...)
	}
	_, err = in.ReadToken()
	return append(out, '}'), err
}

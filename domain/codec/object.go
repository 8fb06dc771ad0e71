package codec

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Object is a JSON object whose members keep their order, which is the order in which a model fills them in.
type Object []Member

// Member is one of an Object.
type Member struct {
	Name  string
	Value Raw
}

// ObjectOf returns no members for what is not an object.
func ObjectOf(value Raw) (members Object) {
	in := jsontext.NewDecoder(bytes.NewBuffer(value))
	if open, err := in.ReadToken(); err != nil || open.Kind() != '{' {
		return nil
	}
	for in.PeekKind() == '"' {
		token, err := in.ReadToken()
		if err != nil {
			return nil
		}
		name := token.String()
		value, err := in.ReadValue()
		if err != nil {
			return nil
		}
		members = append(members, Member{name, value.Clone()})
	}
	return members
}

func (o Object) index(name string) int {
	return slices.IndexFunc(o, func(m Member) bool { return m.Name == name })
}

// Get returns nil for a member that is absent.
func (o Object) Get(name string) Raw {
	if i := o.index(name); i >= 0 {
		return o[i].Value
	}
	return nil
}

// Text returns "" for a member that is absent or is no string.
func (o Object) Text(name string) (text string) {
	_ = DecodeStored(o.Get(name), &text) // It then leaves text empty.
	return text
}

// With returns a copy that has the member, in its old place if it had one.
func (o Object) With(name string, value Raw) Object {
	o = slices.Clone(o)
	if i := o.index(name); i >= 0 {
		o[i].Value = value
		return o
	}
	return append(o, Member{name, value})
}

// WithDefault is With for a member that is absent.
func (o Object) WithDefault(name, value string) Object {
	if o.Get(name) != nil {
		return o
	}
	return o.With(name, Raw(value))
}

// Without returns a copy that lacks those members.
func (o Object) Without(names ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return slices.Contains(names, m.Name) })
}

// Encode returns the object as JSON.
func (o Object) Encode() Raw {
	encoded := []byte("{")
	for i, m := range o {
		if i > 0 {
			encoded = append(encoded, ',')
		}
		encoded = append(append(append(encoded, Quote(m.Name)...), ':'), m.Value...)
	}
	return append(encoded, '}')
}

// Quote returns text as a JSON string, with U+FFFD for what is not UTF-8.
func Quote(text string) Raw {
	quoted, _ := jsontext.AppendQuote(nil, text) // The error only says that it had to.
	return quoted
}

// At follows a path of names with dots between them. It is nil if there is nothing there.
func At(value Raw, path string) Raw {
	for name := range strings.SplitSeq(path, ".") {
		value = ObjectOf(value).Get(name)
	}
	return value
}

package redact

import (
	"slices"

	"github.com/parley/parley/domain/codec"
)

// Mask hides some fields. The same is often said again in prose, so it also strikes what it knows those fields to have held.
type Mask struct{ names, held []string }

// NewMask returns one that knows what the fields hold in the sources.
func NewMask(names []string, sources ...codec.Raw) Mask {
	return Mask{names: names}.Knowing(sources...)
}

// IsZero reports whether it hides nothing.
func (m Mask) IsZero() bool { return len(m.names) == 0 }

// Knowing returns a mask that also knows what the fields hold in those sources.
func (m Mask) Knowing(sources ...codec.Raw) Mask {
	for _, source := range sources {
		_, m = m.Cut(source)
	}
	return m
}

// Cut blanks the fields of a value, and returns a mask that knows what they held. It strikes nothing.
func (m Mask) Cut(value codec.Raw) (codec.Raw, Mask) {
	value, taken := Fields(value, m.names)
	return value, Mask{m.names, slices.Concat(m.held, taken)}
}

// CutInText is Cut for a value whose own members are only an envelope, with JSON in its strings.
func (m Mask) CutInText(value codec.Raw) (codec.Raw, Mask) {
	b := blanker{names: m.names}
	value = Text(value, b.within)
	return value, Mask{m.names, slices.Concat(m.held, b.taken)}
}

// Striker returns a function that strikes what the fields are known to have held.
func (m Mask) Striker() func(string) string { return Striker(m.held) }

// Value returns JSON without the fields, and without what they held.
func (m Mask) Value(value codec.Raw) codec.Raw {
	if m.IsZero() {
		return value
	}
	value, m = m.Cut(value)
	return Text(value, m.Striker())
}

// Text is Value for prose.
func (m Mask) Text(text string) string {
	if m.IsZero() {
		return text
	}
	return textOf(m.Value(codec.Quote(text)))
}

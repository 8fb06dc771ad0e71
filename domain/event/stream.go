package event

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
)

// Stream is the name of a stream: <mesh>.<category>-<id>.
type Stream string

func (s Stream) parts() (mesh, category, id string) {
	mesh, rest, _ := strings.Cut(string(s), ".")
	category, id, _ = strings.Cut(rest, "-")
	return mesh, category, id
}

// Mesh is the mesh that the stream belongs to.
func (s Stream) Mesh() string {
	mesh, _, _ := s.parts()
	return mesh
}

// Category is the name of the stream's category.
func (s Stream) Category() string {
	_, category, _ := s.parts()
	return category
}

// ID tells the stream from others of its category.
func (s Stream) ID() string {
	_, _, id := s.parts()
	return id
}

// Category is a kind of stream. A fact counts only in a stream whose category
// lists it, so no message can pose as one.
type Category struct {
	Name string
	// Facts has one value of each type that the streams hold. Without any,
	// they hold messages.
	Facts []Fact
	// Transient streams are outside the audit trail and may be aged out.
	Transient bool
}

// Stream names one stream of the category.
func (c Category) Stream(mesh, id string) Stream { return Stream(mesh + "." + c.Name + "-" + id) }

// Has reports whether the stream is of this category.
func (c Category) Has(s Stream) bool { return s.Category() == c.Name }

// Decode reads a stored event of this category, fact included.
func (c Category) Decode(stored []byte) (Event, error) {
	e, err := Parse(stored)
	if err != nil || len(c.Facts) == 0 {
		return e, err
	}
	for _, known := range c.Facts {
		if known.Header().Type != e.Type {
			continue
		}
		fact := reflect.New(reflect.TypeOf(known))
		if err := codec.DecodeStored(e.Data, fact.Interface()); err != nil {
			return Event{}, fmt.Errorf("decode the data of %s: %w", e.Ref(), err)
		}
		e.Fact, _ = reflect.TypeAssert[Fact](fact.Elem())
		return e, nil
	}
	return Event{}, fmt.Errorf("%s has type %s, which this release of Parley does not know; upgrade Parley", e.Ref(), e.Type)
}

// Ref names an event by stream and revision, written <stream>@<revision>.
// Unlike a Position it survives a copy of the log. The zero Ref names nothing
// and is written as the empty string.
type Ref struct {
	Stream   Stream
	Revision int64
}

// ParseRef reads the written form of a Ref.
func ParseRef(text string) (Ref, error) {
	if text == "" {
		return Ref{}, nil
	}
	stream, digits, _ := strings.Cut(text, "@")
	revision, err := strconv.ParseUint(digits, 10, 62)
	if err != nil || Stream(stream).ID() == "" {
		return Ref{}, fault.InvalidCursor.New("%.80q is not a cursor, which is written <parleystream>@<parleyrevision>", text)
	}
	return Ref{Stream: Stream(stream), Revision: int64(revision)}, nil
}

// IsZero reports whether the Ref names nothing.
func (r Ref) IsZero() bool { return r.Stream == "" }

func (r Ref) String() string {
	if r.IsZero() {
		return ""
	}
	return string(r.Stream) + "@" + strconv.FormatInt(r.Revision, 10)
}

// MarshalText implements encoding.TextMarshaler.
func (r Ref) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Ref) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRef(string(text))
	return err
}

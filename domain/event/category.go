package event

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"time"

	"github.com/parley/parley/domain/codec"
)

// ErrUnknownType says that a later release of Parley stored an event. Unlike a damaged
// event it must not be passed over, since it means something to the release that knows it.
var ErrUnknownType = errors.New("this release of Parley does not know it; upgrade this node")

// Loading says how much of a stream its state depends on.
type Loading int

// The ways in which a stream is loaded.
const (
	WholeStream Loading = iota
	LastEvent
)

// Lifespan says how long a stream's events are kept. It is part of the log's format.
type Lifespan int

const (
	// Lasting events are kept for good, and are in the audit tree.
	Lasting Lifespan = iota
	// Transient events are kept, but are outside the audit tree.
	Transient
	// Aging events are outside the audit tree, and a log may drop them after a while.
	Aging
	// Replaced events are outside the audit tree. A stream's last is kept for good, and those before it are dropped on request.
	Replaced
)

// Category is a kind of stream. A fact counts only in a stream whose category
// lists it, so no message can pose as one.
type Category struct {
	Name string
	// Facts has one value of each type that the streams hold. Without any,
	// they hold messages.
	Facts    []Fact
	Loading  Loading
	Lifespan Lifespan
	// MaxAge, if set, is the longest that its aging events are kept, whatever the node's retention is.
	MaxAge time.Duration
	// Bookkeeping streams are the nodes' own notes. They are not history, so no view or reactor sees them.
	Bookkeeping bool
}

// Stream names one stream of the category.
func (c Category) Stream(mesh, id string) Stream { return Stream(mesh + "." + c.Name + "-" + id) }

// Retention is how long its aging events are kept by a node with that retention. Zero is for good.
func (c Category) Retention(ofNode time.Duration) time.Duration {
	if c.Lifespan != Aging {
		return 0
	}
	if ofNode == 0 || c.MaxAge == 0 {
		return max(ofNode, c.MaxAge)
	}
	return min(ofNode, c.MaxAge)
}

// Has reports whether the stream is of this category.
func (c Category) Has(s Stream) bool { return s.Category() == c.Name }

// Decode reads a stored event of this category, fact included.
func (c Category) Decode(stored []byte) (Event, error) {
	e, err := Parse(stored)
	if err != nil {
		return e, err
	}
	return c.withFact(e)
}

// withFact reads an event's fact from its data.
func (c Category) withFact(e Event) (Event, error) {
	if len(c.Facts) == 0 {
		return e, nil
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
	return Event{}, unknownType(e.Ref(), e.Type)
}

func unknownType(ref Ref, eventType string) error {
	return fmt.Errorf("the event %s has the type %s, and %w", ref, eventType, ErrUnknownType)
}

// Catalog is every kind of stream that a release knows.
type Catalog struct{ byName map[string]Category }

// NewCatalog panics if two categories have one name, which only a bug can cause.
func NewCatalog(categories ...Category) Catalog {
	catalog := Catalog{byName: map[string]Category{}}
	for _, category := range categories {
		if _, taken := catalog.byName[category.Name]; taken {
			panic("two kinds of stream are called " + category.Name)
		}
		catalog.byName[category.Name] = category
	}
	return catalog
}

// All gives the categories in no order.
func (c Catalog) All() iter.Seq[Category] { return maps.Values(c.byName) }

// Of returns a stream's category. That of an unknown stream is the zero Category, which lasts.
func (c Catalog) Of(stream Stream) Category { return c.byName[stream.Category()] }

// Lasts reports whether a stream's events are in the audit tree.
func (c Catalog) Lasts(stream Stream) bool { return c.Of(stream).Lifespan == Lasting }

// AgesOut reports whether a log may drop a stream's old events.
func (c Catalog) AgesOut(stream Stream) bool {
	lifespan := c.Of(stream).Lifespan
	return lifespan == Aging || lifespan == Replaced
}

// Decode reads a record by the rules of the stream that it is in.
func (c Catalog) Decode(record Record) (Event, error) {
	if category, known := c.byName[record.Stream.Category()]; known {
		return record.Decode(category)
	}
	e, err := Parse(record.Bytes)
	if err != nil {
		return Event{}, err
	}
	return Event{}, unknownType(record.Ref, e.Type)
}

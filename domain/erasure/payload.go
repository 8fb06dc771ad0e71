package erasure

import (
	"bytes"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/parley/parley/domain/event"
)

// What stands in a stored event for a text and for any other value, and what a reader sees there once it is erased.
const (
	encryptedText  = `"[encrypted]"`
	encryptedValue = `{"encrypted":true}`
	encryptedMark  = "[encrypted]"

	// Placeholder stands for a text that was erased.
	Placeholder = "[erased]"
	erasedValue = `{"erased":true}`
)

// clearAttributes are those of a sender's own event that routing and tracing need. The server's own begin with parley.
var clearAttributes = []string{
	"specversion", "id", "source", "type", "time", "expirytime", "correlationid", "causationid",
	"traceparent", "datacontenttype", "dataschema", "authid",
}

// span is one value of an event that is payload, and what stands in for it.
type span struct {
	start, end  int
	placeholder string
}

// finder finds the payload in the bytes of one event.
type finder struct {
	layout
	eventType string
	// blindKey stands in for the event's idempotency key.
	blindKey string

	source bytes.Buffer
	in     jsontext.Decoder
	spans  []span
}

var (
	finders = sync.Pool{New: func() any { return new(finder) }}
	// lenient skips checks that the event passed when it was encoded.
	lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

// Payload is where an event has what can be erased.
type Payload struct {
	event []byte
	spans []span
}

// IsEmpty reports whether the event has nothing to erase.
func (p Payload) IsEmpty() bool { return len(p.spans) == 0 }

// PayloadOf finds that of an event as its readers see it.
func PayloadOf(e *event.Event, lookups LookupKey) (Payload, error) {
	var blindKey string
	if e.Key != "" {
		blindKey = `"` + encryptedMark + lookups.Blind(e.Key) + `"`
	}
	return layouts[e.Stream.Category()].find(e, blindKey)
}

func (l layout) find(e *event.Event, blindKey string) (Payload, error) {
	if l.kind == "" && l.members == nil || e.Erased {
		return Payload{event: e.Bytes}, nil
	}
	f := finders.Get().(*finder)
	defer f.release()
	f.layout, f.eventType, f.blindKey = l, e.Type, blindKey
	f.source = *bytes.NewBuffer(e.Bytes)
	f.in.Reset(&f.source, lenient...)
	err := f.eachMember(f.attribute)
	return Payload{e.Bytes, slices.Clone(f.spans)}, err
}

func (f *finder) release() {
	f.source, f.spans = bytes.Buffer{}, f.spans[:0]
	f.in.Reset(&f.source)
	finders.Put(f)
}

// eachMember has visit consume the value of each member of an object. Parley writes no escape in a name that it knows.
func (f *finder) eachMember(visit func(name string) error) error {
	if _, err := f.in.ReadToken(); err != nil {
		return err
	}
	for f.in.PeekKind() == '"' {
		name, err := f.in.ReadValue()
		if err != nil {
			return err
		}
		if err := visit(string(name[1 : len(name)-1])); err != nil {
			return err
		}
	}
	_, err := f.in.ReadToken()
	return err
}

func (f *finder) attribute(name string) error {
	switch {
	case name == "parleykey":
		return f.take(f.blindKey)
	case name == "parleydigest", name == "subject" && f.subject:
		return f.take(encryptedText)
	case name == "data" && f.whole:
		return f.take(f.byKind(encryptedValue))
	case name == "data":
		return f.search()
	case name == "data_base64":
		return f.take(`""`)
	case f.whole && !event.SetByServer(name) && !slices.Contains(clearAttributes, name):
		return f.take(encryptedText)
	default:
		return f.in.SkipValue()
	}
}

// search looks through a value of a fact for members that are payload.
func (f *finder) search() error {
	switch f.in.PeekKind() {
	case '{':
		return f.eachMember(f.member)
	case '[':
		return f.searchArray()
	default:
		return f.in.SkipValue()
	}
}

func (f *finder) searchArray() error {
	if _, err := f.in.ReadToken(); err != nil {
		return err
	}
	for f.in.PeekKind() != ']' {
		if err := f.search(); err != nil {
			return err
		}
	}
	_, err := f.in.ReadToken()
	return err
}

func (f *finder) member(name string) error {
	switch kind := f.in.PeekKind(); {
	case !f.has(f.eventType, name):
		return f.search()
	case !slices.Contains(f.emptied, name):
		return f.take(f.byKind(encryptedValue))
	case kind == '"':
		return f.take(`""`)
	case kind == '[':
		return f.take(`[]`)
	default:
		return f.take(`{}`)
	}
}

// byKind keeps a text a text, which an event whose content type is not JSON needs.
func (f *finder) byKind(otherwise string) string {
	if f.in.PeekKind() == '"' {
		return encryptedText
	}
	return otherwise
}

// take notes the next value as payload, unless it says nothing.
func (f *finder) take(placeholder string) error {
	value, err := f.in.ReadValue()
	if err != nil || string(value) == "null" || string(value) == `""` {
		return err
	}
	end := int(f.in.InputOffset())
	f.spans = append(f.spans, span{end - len(value), end, placeholder})
	return nil
}

// Values returns each part of the payload, as JSON.
func (p Payload) Values() [][]byte {
	values := make([][]byte, len(p.spans))
	for i, s := range p.spans {
		values[i] = p.event[s.start:s.end]
	}
	return values
}

// Rest is the event with placeholders for its payload.
func (p Payload) Rest() []byte {
	outer, _ := p.split()
	return outer
}

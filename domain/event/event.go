// Package event defines what the log holds: CloudEvents, the streams that they
// are in, and the ways to point at one.
package event

import (
	"fmt"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/trust"
)

// SpecVersion is the one version of CloudEvents that Parley speaks.
const SpecVersion = "1.0"

// JSON is the content type of every fact and of a bare payload.
const JSON = "application/json"

// Envelope is a CloudEvent as its author wrote it.
type Envelope struct {
	SpecVersion string `json:"specversion"`
	ID          string `json:"id"`
	Source      string `json:"source"`
	Type        string `json:"type"`
	Subject     string `json:"subject,omitzero"`
	// Time and ExpiryTime stay text so that the author's spelling survives.
	Time          string `json:"time,omitzero"`
	ExpiryTime    string `json:"expirytime,omitzero"`
	CorrelationID string `json:"correlationid,omitzero"`
	CausationID   string `json:"causationid,omitzero"`
	// Cause is the event that the server found CausationID to name. Ids alone are not unique.
	Cause       Ref       `json:"parleycause,omitzero"`
	TraceParent string    `json:"traceparent,omitzero"`
	TraceState  string    `json:"tracestate,omitzero"`
	Address     Address   `json:"parleyaddress,omitzero"`
	ContentType string    `json:"datacontenttype,omitzero"`
	Schema      string    `json:"dataschema,omitzero"`
	Data        codec.Raw `json:"data,omitzero"`
	DataBase64  *string   `json:"data_base64,omitzero"`
	// Extensions is a JSON object of every other attribute.
	Extensions codec.Raw `json:",embed"`
}

// Expiry returns the moment from which the event is no longer delivered.
func (e Envelope) Expiry() (time.Time, bool) {
	if e.ExpiryTime == "" {
		return time.Time{}, false
	}
	at, err := time.Parse(time.RFC3339, e.ExpiryTime)
	return at, err == nil
}

// Content returns the envelope without what may differ when it is sent again.
// A retry is often a new span, and is the same message all the same.
func (e Envelope) Content() Envelope {
	e.TraceParent = ""
	e.TraceState = ""
	e.Cause = Ref{}
	return e
}

// Cause names the event that led to another.
type Cause struct {
	ID  string
	Ref Ref
}

// Stamp is what the server adds, so that an exported event stands alone.
type Stamp struct {
	Stream   Stream    `json:"parleystream"`
	Revision int64     `json:"parleyrevision,string"`
	Recorded time.Time `json:"parleytime"`
	Actor    Actor     `json:"authid"`
	// Key and Digest are set when the request had an idempotency key.
	Key    string `json:"parleykey,omitzero"`
	Digest string `json:"parleydigest,omitzero"`
	// Trust is that of the work that made the event's data. An event without it is of the mesh's own work.
	Trust trust.Level `json:"parleytrust,omitzero"`
	// Erased says that the event's payload is gone, and that placeholders stand where it was.
	Erased bool `json:"parleyerased,omitzero"`
}

// Ref names the event for good.
func (s Stamp) Ref() Ref { return Ref{Stream: s.Stream, Revision: s.Revision} }

// Event is a stored CloudEvent.
type Event struct {
	Envelope
	Stamp

	// Fact is the decoded data of an event that Parley wrote, and nil for a message.
	Fact Fact `json:"-"`
	// Bytes is the one encoding of the event: what is delivered and shown.
	Bytes []byte `json:"-"`
	// Encrypted is what the log holds instead, if the payload is encrypted there.
	Encrypted []byte `json:"-"`
}

// Stored is what the log holds, and so what the audit tree covers.
func (e *Event) Stored() []byte { return stored(e.Encrypted, e.Bytes) }

func stored(encrypted, plain []byte) []byte {
	if encrypted != nil {
		return encrypted
	}
	return plain
}

// AsCause names the event as the cause of another.
func (e Event) AsCause() Cause { return Cause{e.ID, e.Ref()} }

// Fact is something that a decision wants recorded. Its fields are the event's data.
type Fact interface {
	// Header gives the event's type and any attributes that follow from the data.
	Header() Envelope
}

// Message is a sender's own CloudEvent, which is recorded without a second envelope.
type Message struct{ Envelope }

// Header returns the whole event.
func (m Message) Header() Envelope { return m.Envelope }

// Seal encodes a fact as an event. The id and the cause are used unless the
// fact has its own.
func Seal(fact Fact, id string, cause Cause, stamp Stamp) (Event, error) {
	e := Event{Envelope: fact.Header(), Stamp: stamp}
	e.SpecVersion = SpecVersion
	if e.CausationID == "" {
		e.CausationID = cause.ID
		e.Cause = cause.Ref
	}
	if e.ID == "" {
		e.ID = id
		e.Time = FormatTime(stamp.Recorded)
	}
	var err error
	if _, isMessage := fact.(Message); !isMessage {
		e.Fact = fact
		e.Source = "/meshes/" + stamp.Stream.Mesh()
		e.ContentType = JSON
		if e.Data, err = codec.Encode(fact); err != nil {
			return Event{}, fmt.Errorf("encode the data of %s: %w", e.Type, err)
		}
	}
	if e.Bytes, err = codec.Encode(&e); err != nil {
		return Event{}, fmt.Errorf("encode %s: %w", e.Type, err)
	}
	return e, nil
}

// Parse reads the attributes of a stored event and leaves Fact nil.
func Parse(stored []byte) (Event, error) {
	e := Event{Bytes: stored}
	if err := codec.DecodeStored(stored, &e); err != nil {
		return Event{}, fmt.Errorf("parse a stored event: %w", err)
	}
	return e, nil
}

// FormatTime spells a time for an attribute.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

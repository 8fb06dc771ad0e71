package client

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/sdk/go/internal/wire"
)

// Event is a stored CloudEvent, with every attribute.
type Event struct {
	SpecVersion string `json:"specversion,omitzero"`
	ID          string `json:"id"`
	Source      string `json:"source"`
	Type        string `json:"type"`
	Subject     string `json:"subject,omitzero"`
	// Time is by the sender's clock, and zero if the sender gave none.
	Time            time.Time `json:"time,omitzero"`
	DataContentType string    `json:"datacontenttype,omitzero"`
	DataSchema      string    `json:"dataschema,omitzero"`
	CorrelationID   string    `json:"correlationid,omitzero"`
	CausationID     string    `json:"causationid,omitzero"`
	TraceParent     string    `json:"traceparent,omitzero"`
	// Data is JSON, which for text is a JSON string. Any other data is in Binary.
	Data   json.RawMessage `json:"data,omitzero"`
	Binary []byte          `json:"data_base64,omitzero"`
	// Actor is who caused it: agent:<id>, key:<id>, trigger:<id> or system.
	Actor      string    `json:"authid"`
	Stream     string    `json:"parleystream"`
	Revision   int64     `json:"parleyrevision,string"`
	RecordedAt time.Time `json:"parleytime"`
	// Trust is that of the work that made it. It is empty on events that are of the mesh's own work and are not messages.
	Trust string `json:"parleytrust,omitzero"`
	// Erased says that its payload is gone, and that placeholders stand for it.
	Erased bool `json:"parleyerased,omitzero"`
	// Extensions has each attribute that has no field here, as a string, a bool or an int32.
	Extensions map[string]any `json:",embed"`
}

// eventFields is Event without its methods, which would otherwise call themselves.
type eventFields Event

// MarshalJSON writes the JSON format of CloudEvents, where extensions stand beside the other attributes.
func (e Event) MarshalJSON() ([]byte, error) { return codec.Encode(eventFields(e)) }

// UnmarshalJSON reads what MarshalJSON writes.
func (e *Event) UnmarshalJSON(encoded []byte) error {
	var fields eventFields
	if err := codec.DecodeStored(encoded, &fields); err != nil {
		return err
	}
	for name, value := range fields.Extensions {
		// The only number of CloudEvents is the 32-bit integer, which a float64 holds exactly.
		if number, ok := value.(float64); ok {
			fields.Extensions[name] = int32(number)
		}
	}
	*e = Event(fields)
	return nil
}

// Cursor names the event for good.
func (e Event) Cursor() string { return fmt.Sprint(e.Stream, "@", e.Revision) }

// Origin is the cursor that the event first had. It differs from Cursor only in a dead letter that was sent again.
func (e Event) Origin() string {
	if origin, ok := e.Extensions["parleyorigin"].(string); ok {
		return origin
	}
	return e.Cursor()
}

// Decode reads the event's data.
func (e Event) Decode(into any) error { return wire.Decode(e.Data, into) }

package client

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/parley/parley/domain/codec"
)

// The conversions here do not go through the CloudEvents SDK's own JSON. That takes a media type
// such as application/problem+json for text, so it cannot read such data, and writes it as a string.

// CloudEvent returns the event as the CloudEvents SDK's type. Parley's own attributes are extensions of it.
func (e Event) CloudEvent() (event.Event, error) {
	converted := event.New()
	converted.SetID(e.ID)
	converted.SetSource(e.Source)
	converted.SetType(e.Type)
	converted.SetSubject(e.Subject)
	converted.SetTime(e.Time)
	converted.SetDataContentType(e.DataContentType)
	converted.SetDataSchema(e.DataSchema)
	for name, value := range e.allExtensions() {
		converted.SetExtension(name, value)
	}
	switch {
	case e.Binary != nil:
		converted.DataEncoded = e.Binary
		converted.DataBase64 = true
	case e.Data == nil || isJSON(e.DataContentType):
		converted.DataEncoded = e.Data
	default:
		var text string
		if err := e.Decode(&text); err != nil {
			return event.Event{}, fmt.Errorf("the data of %s: %w", e.Cursor(), err)
		}
		converted.DataEncoded = []byte(text)
	}
	if err := converted.Validate(); err != nil {
		return event.Event{}, fmt.Errorf("the CloudEvents SDK refuses %s: %w", e.Cursor(), err)
	}
	return converted, nil
}

// allExtensions adds to Extensions the attributes that have a field in Event and none in the CloudEvents SDK.
func (e Event) allExtensions() map[string]any {
	all := map[string]any{
		"correlationid":  e.CorrelationID,
		"causationid":    e.CausationID,
		"traceparent":    e.TraceParent,
		"authid":         e.Actor,
		"parleystream":   e.Stream,
		"parleytrust":    e.Trust,
		"parleyrevision": strconv.FormatInt(e.Revision, 10),
		"parleytime":     e.RecordedAt.Format(time.RFC3339Nano),
	}
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == "" })
	if e.Erased {
		all["parleyerased"] = true
	}
	maps.Copy(all, e.Extensions)
	return all
}

// Publish sends a CloudEvent to unicast.<id>, multicast.<capability> or broadcast, and returns once it is on disk.
// Its source and id identify it, so publishing it again stores nothing.
func (c *Client) Publish(ctx context.Context, address string, e event.Event) (Sent, error) {
	if err := e.Validate(); err != nil {
		return Sent{}, fmt.Errorf("the event is not valid: %w", err)
	}
	body, err := encodeStructured(e)
	if err != nil {
		return Sent{}, err
	}
	path := "/v1/events?address=" + url.QueryEscape(address)
	return do[Sent](ctx, c, request{method: http.MethodPost, path: path, contentType: event.ApplicationCloudEventsJSON, body: body})
}

// encodeStructured writes the JSON format of CloudEvents 1.0. The SDK writes the attributes, and the data is added to those.
func encodeStructured(e event.Event) ([]byte, error) {
	attributes, err := event.Event{Context: e.Context.AsV1()}.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var members map[string]any
	if err := codec.DecodeStored(attributes, &members); err != nil {
		return nil, fmt.Errorf("the event's attributes: %w", err)
	}
	data := e.Data()
	contentType := e.DataContentType()
	switch {
	case len(data) == 0:
	// SetData marks every []byte as binary. One that is declared to be JSON is sent as JSON, as it would be in binary mode.
	case e.DataBase64 && contentType != "" && isJSON(contentType) && json.Valid(data):
		members["data"] = codec.Raw(data)
	case e.DataBase64 || !utf8.Valid(data):
		members["data_base64"] = data
	case isJSON(contentType):
		members["data"] = codec.Raw(data)
	default:
		members["data"] = string(data)
	}
	encoded, err := codec.Encode(members)
	if err != nil {
		return nil, fmt.Errorf("the event's data: %w", err)
	}
	return encoded, nil
}

// isJSON follows the JSON format of CloudEvents, where no content type means JSON.
func isJSON(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	mediaType = strings.ToLower(strings.TrimSpace(mediaType))
	return mediaType == "" || strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

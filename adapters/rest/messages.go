package rest

import (
	"bytes"
	"context"
	"net/http"
	"strings"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/adapters/cloudevents"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/messages"
	"github.com/parley/parley/handlers/paging"
)

const (
	structuredType = cloudevents.StructuredType
	batchType      = cloudevents.BatchType
	// curlDefaultType is what curl -d says of any body.
	curlDefaultType = "application/x-www-form-urlencoded"
)

type addressed struct {
	Address string `query:"address" required:"true" example:"unicast.bob" doc:"unicast.<id>, multicast.<capability> or broadcast."`
}

type delayedQuery struct {
	Status mesh.DelayStatus `query:"status" enum:"scheduled,held,due,sent,failed,cancelled"`
	Paged
}

// MessageRoutes adds the routes of messages and inboxes.
func (s *Server) MessageRoutes(service *messages.Service) {
	s.inboxRoutes(service)
	jsonRoute(s, operation("POST /v1/messages", "send", "Send a payload"),
		func(ctx context.Context, r request, _ *none, letter mesh.Letter) (messages.Sent, error) {
			// W3C Trace Context says to ignore a header that is not valid.
			if trace := r.Header.Get("Traceparent"); letter.TraceParent == "" && event.Flaw("traceparent", trace) == "" {
				letter.TraceParent = trace
			}
			return service.Send(ctx, r.by, letter)(ctx)
		})
	route(s, operation("GET /v1/delayed-messages", "listDelayedMessages", "List the messages that were given a delay or a time, newest first"),
		func(ctx context.Context, r request, p *delayedQuery) (paging.Page[mesh.DelayedMessage], error) {
			return service.DelayedMessages(ctx, r.by, p.Status, p.paging())
		})
	route(s, operation("POST /v1/delayed-messages/{id}/cancel", "cancelMessage", "Keep a delayed message from being sent"),
		func(ctx context.Context, r request, p *ByID) (mesh.DelayedMessage, error) {
			return service.CancelDelayed(ctx, r.by, p.ID)
		})

	publish := operation("POST /v1/events", "publish", "Send CloudEvents in binary, structured or batch mode")
	cloudEvent := &huma.Schema{Type: huma.TypeObject, Required: []string{"specversion", "id", "source", "type"}}
	publish.RequestBody = &huma.RequestBody{Description: "In binary mode, the data, with the attributes in ce- headers.", Content: map[string]*huma.MediaType{
		structuredType: {Schema: cloudEvent},
		batchType:      {Schema: &huma.Schema{Type: huma.TypeArray, Items: cloudEvent}},
		"*/*":          {},
	}}
	publish.Responses = map[string]*huma.Response{"200": {
		Description: "One result, or for a batch one for each event.",
		Content:     content(applicationJSON, &huma.Schema{OneOf: []*huma.Schema{schemaOf[messages.Sent](s), schemaOf[paging.Page[messages.Sent]](s)}}),
	}}
	route(s, publish, messageEdge{s, service}.publish)
}

// messageEdge has the routes that are too long to be written in place.
type messageEdge struct {
	*Server
	service *messages.Service
}

func (s messageEdge) publish(ctx context.Context, r request, p *addressed) (any, error) {
	body, release, err := s.readBody(r)
	if err != nil {
		return nil, err
	}
	defer release()

	var envelope event.Envelope
	switch modeOf(r.Header, body) {
	case binding.EncodingBatch:
		batch, err := event.ParseBatch(body)
		if err != nil {
			return nil, err
		}
		r.allowance().Charge(len(batch) - 1)
		sent, err := s.service.Publish(ctx, r.by, p.Address, batch)(ctx)
		return paging.Page[messages.Sent]{Items: sent}, err
	case binding.EncodingStructured:
		if codec.Raw(body).Kind() == '[' {
			return nil, fault.InvalidEvent.At("Content-Type", "an array of events is %s", batchType)
		}
		envelope, err = event.ParseStructured(body)
	default:
		envelope, err = parseBinary(r.Header, body)
	}
	if err != nil {
		return nil, err
	}
	return s.service.PublishOne(ctx, r.by, p.Address, envelope)(ctx)
}

// modeOf goes by the body where neither the content type nor a ce- header names a mode.
func modeOf(header http.Header, body []byte) binding.Encoding {
	hasAttributes := false
	for name := range header {
		hasAttributes = hasAttributes || strings.HasPrefix(name, "Ce-")
	}
	if mode := cloudevents.ModeOf(header.Get("Content-Type"), hasAttributes); mode != binding.EncodingUnknown {
		return mode
	}
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		return binding.EncodingBatch
	}
	return binding.EncodingStructured
}

func parseBinary(header http.Header, body []byte) (event.Envelope, error) {
	attributes := map[string]string{}
	for key, values := range header {
		name, isAttribute := strings.CutPrefix(strings.ToLower(key), "ce-")
		if !isAttribute {
			continue
		}
		if len(values) > 1 {
			return event.Envelope{}, fault.InvalidEvent.At(name, "the header ce-%s was sent %d times", name, len(values))
		}
		attributes[name] = values[0]
	}
	attributes = cloudevents.DecodeHeaders(attributes)
	contentType := header.Get("Content-Type")
	if contentType == curlDefaultType && codec.Raw(body).IsValid() {
		contentType = applicationJSON
	}
	for _, name := range []string{"specversion", "id", "source", "type"} {
		if attributes[name] == "" {
			return event.Envelope{}, fault.InvalidEvent.At(name, "binary mode needs the header ce-%s", name)
		}
	}
	return event.ParseBinary(attributes, contentType, body)
}

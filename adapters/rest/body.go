package rest

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
)

const (
	// envelopeRoom is how far a body may exceed --max-event-bytes. The exact
	// limit is on the stored event.
	envelopeRoom = 64 << 10
	// Bodies above smallBody share largeBodyBudget, so that memory is bounded
	// and large uploads cannot crowd out ordinary requests.
	smallBody         = 64 << 10
	largeBodyBudget   = 128 << 20
	largeBodyPatience = 2 * time.Second
)

// jsonRoute adds a route whose body is B. It reads JSON whatever the content
// type says, since plain curl -d calls it a form.
func jsonRoute[P, B, R any](s *Server, op huma.Operation, handle func(context.Context, request, *P, B) (R, error)) {
	op.RequestBody = &huma.RequestBody{Content: content(applicationJSON, schemaOf[B](s))}
	route(s, op, func(ctx context.Context, r request, parameters *P) (result R, err error) {
		data, release, err := s.readBody(r)
		if err != nil {
			return result, err
		}
		defer release()
		var body B
		if len(bytes.TrimSpace(data)) > 0 {
			if err := codec.Decode(data, &body); err != nil {
				return result, err
			}
		}
		return handle(ctx, r, parameters, body)
	})
}

func (s *Server) maxBodyBytes() int64 { return int64(s.app.MaxEventBytes()) + envelopeRoom }

// readBody returns the body. Call release once the request is done with it.
func (s *Server) readBody(r request) (body []byte, release func(), err error) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, nil, fault.MalformedRequest.At("Content-Encoding", "send the body uncompressed")
	}
	limit, weight := s.maxBodyBytes(), r.ContentLength
	switch {
	case weight > limit:
		return nil, nil, s.bodyTooLarge()
	case weight < 0:
		weight = limit
	case weight <= smallBody:
		weight = 0
	}
	if weight > 0 {
		ctx, cancel := context.WithTimeout(r.Context(), largeBodyPatience)
		defer cancel()
		if s.largeBodies.Acquire(ctx, weight) != nil {
			return nil, nil, fault.Overloaded.New("too many large requests are in progress")
		}
	}
	release = func() { s.largeBodies.Release(weight) }

	buffer := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err = buffer.ReadFrom(http.MaxBytesReader(r.w, r.Body, limit)); err == nil {
		return buffer.Bytes(), release, nil
	}
	release()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, nil, s.bodyTooLarge()
	}
	return nil, nil, fault.MalformedRequest.At("body", "did not arrive whole: %v", err)
}

func (s *Server) bodyTooLarge() error {
	return fault.TooLarge.At("body", "is over the limit of %d bytes (--max-event-bytes)", s.app.MaxEventBytes())
}

package rest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
)

const (
	// Anyone can post to a hook, so hooks have a budget apart.
	largeHookBudget = 64 << 20

	maxDiscardedBytes = 1 << 30

	// ReadTimeout is the time to send a request's headers and a small body.
	ReadTimeout = 10 * time.Second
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
		r.releaseBody = sync.OnceFunc(release)
		defer r.releaseBody()
		var body B
		if len(bytes.TrimSpace(data)) > 0 {
			if err := codec.Decode(data, &body); err != nil {
				return result, err
			}
		}
		return handle(ctx, r, parameters, body)
	})
}

// readBody returns the body. Call release once the request is done with it.
func (s *Server) readBody(r request) (body []byte, release func(), err error) {
	if contentEncoding(r.Request) != "" {
		return nil, nil, fault.MalformedRequest.At("Content-Encoding", "send the body uncompressed")
	}
	body, release, err = s.readWithin(r.allowance().LargeBodies, r.w, r.Request)
	if errors.Is(err, fault.TooLarge) {
		discardBody(r)
	}
	if err != nil {
		return nil, nil, err
	}
	r.allowance().Charge(len(body) / edge.BytesPerRequest)
	// The caller may have been shut out while the body was on its way.
	if _, err := s.directory.Confirm(r.Context(), r.by.Principal); err != nil {
		release()
		return nil, nil, err
	}
	return body, release, nil
}

// discardBody lets a caller finish sending what is too large. Most clients read no answer before
// that, so they would see only a broken connection, take it for an outage, and send it all again.
func discardBody(r request) {
	// With Expect, the caller waits to be asked for the body.
	if r.Header.Get("Expect") != "" || r.ContentLength > maxDiscardedBytes {
		return
	}
	_ = http.NewResponseController(r.w).SetReadDeadline(time.Now().Add(edge.LargeBodyTimeout)) // If it fails, so does the read.
	discarded, _ := io.CopyN(io.Discard, r.Body, maxDiscardedBytes)                            // The answer is the same however far this gets.
	r.allowance().Charge(int(discarded) / edge.BytesPerRequest)
}

func (s *Server) readWithin(budget edge.Budget, w http.ResponseWriter, r *http.Request) (body []byte, release func(), err error) {
	if r.ContentLength > s.limits.MaxBodyBytes() {
		return nil, nil, s.limits.BodyTooLarge()
	}
	body, release, err = s.limits.ReadBounded(r.Context(), budget, http.MaxBytesReader(exchangeOf(w).ResponseWriter, r.Body, s.limits.MaxBodyBytes()), r.ContentLength, func() {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(edge.LargeBodyTimeout)) // If it fails, so does the next read.
	})
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return nil, nil, s.limits.BodyTooLarge()
	case errors.Is(err, fault.Overloaded):
		return nil, nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, nil, fault.TooSlow.At("body", "came too slowly: the first 64 KiB may take %s, and the rest %s", ReadTimeout, edge.LargeBodyTimeout)
	case err != nil:
		return nil, nil, fault.MalformedRequest.At("body", "did not arrive whole: %v", err)
	}
	return body, release, nil
}

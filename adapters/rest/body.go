package rest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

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
	smallBody       = 64 << 10
	largeBodyBudget = 128 << 20
	// Anyone can post to a hook, so hooks have a budget apart.
	largeHookBudget   = 64 << 20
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

func (s *Server) maxBodyBytes() int64 { return int64(s.app.MaxEventBytes()) + envelopeRoom }

// readBody returns the body. Call release once the request is done with it.
func (s *Server) readBody(r request) (body []byte, release func(), err error) {
	if body, release, err = s.readWithin(s.largeBodies, r.w, r.Request); err != nil {
		return nil, nil, err
	}
	// The caller may have been shut out while the body was on its way.
	if _, err := s.app.Confirm(r.Context(), r.by.Principal); err != nil {
		release()
		return nil, nil, err
	}
	return body, release, nil
}

func (s *Server) readWithin(budget *semaphore.Weighted, w http.ResponseWriter, r *http.Request) (body []byte, release func(), err error) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, nil, fault.MalformedRequest.At("Content-Encoding", "send the body uncompressed")
	}
	if r.ContentLength > s.maxBodyBytes() {
		return nil, nil, s.bodyTooLarge()
	}
	body, release, err = s.readBounded(r.Context(), budget, http.MaxBytesReader(w, r.Body, s.maxBodyBytes()), r.ContentLength)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, nil, s.bodyTooLarge()
	} else if errors.Is(err, fault.Overloaded) {
		return nil, nil, err
	} else if err != nil {
		return nil, nil, fault.MalformedRequest.At("body", "did not arrive whole: %v", err)
	}
	return body, release, nil
}

// readBounded reads a body or a frame whose size is known, or else negative.
// Past smallBody it takes its share of the budget before it reads on.
func (s *Server) readBounded(ctx context.Context, budget *semaphore.Weighted, from io.Reader, size int64) (data []byte, release func(), err error) {
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(size, bytes.MinRead), smallBody)+bytes.MinRead))
	if read, err := buffer.ReadFrom(io.LimitReader(from, smallBody)); err != nil || read < smallBody {
		return buffer.Bytes(), func() {}, err
	}
	if size < 0 {
		size = s.maxBodyBytes()
	}
	ctx, cancel := context.WithTimeout(ctx, largeBodyPatience)
	defer cancel()
	if budget.Acquire(ctx, size) != nil {
		return nil, nil, fault.Overloaded.New("too many large requests are in progress")
	}
	if _, err := buffer.ReadFrom(from); err != nil {
		budget.Release(size)
		return nil, nil, err
	}
	held := int64(buffer.Len())
	budget.Release(size - held)
	return buffer.Bytes(), func() { budget.Release(held) }, nil
}

func (s *Server) bodyTooLarge() error {
	return fault.TooLarge.At("body", "is over the limit of %d bytes (--max-event-bytes)", s.app.MaxEventBytes())
}

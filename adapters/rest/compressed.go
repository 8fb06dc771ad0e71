package rest

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/trigger"
)

// contentEncoding returns "" for a body that is not compressed.
func contentEncoding(r *http.Request) string {
	if encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding != "identity" {
		return encoding
	}
	return ""
}

// readHook reads what a provider posted. Unlike a client of the API, a provider cannot be told to stop compressing.
func (s *Server) readHook(w http.ResponseWriter, r *http.Request) (_ trigger.Request, release func(), err error) {
	sent, releaseSent, err := s.readWithin(s.largeHooks, w, r)
	if err != nil || contentEncoding(r) == "" {
		return trigger.Request{Header: r.Header.Get, Body: sent}, releaseSent, err
	}
	body, releaseBody, err := s.inflate(r.Context(), contentEncoding(r), sent)
	if err != nil {
		releaseSent()
		return trigger.Request{}, nil, err
	}
	release = func() {
		releaseSent()
		releaseBody()
	}
	return trigger.Request{Header: r.Header.Get, Body: body, Compressed: sent}, release, nil
}

// inflate holds what it makes to the limit and the budget of a body that was sent uncompressed.
func (s *Server) inflate(ctx context.Context, encoding string, sent []byte) (body []byte, release func(), err error) {
	var inflated io.ReadCloser
	switch encoding {
	case "gzip", "x-gzip":
		inflated, err = gzip.NewReader(bytes.NewReader(sent))
	case "deflate":
		inflated, err = zlib.NewReader(bytes.NewReader(sent))
	default:
		return nil, nil, fault.MalformedRequest.At("Content-Encoding", "%.40q is not gzip or deflate", encoding)
	}
	if err == nil {
		body, release, err = s.limits.ReadBounded(ctx, s.largeHooks, http.MaxBytesReader(nil, inflated, s.limits.MaxBodyBytes()), -1, func() {})
	}
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return nil, nil, s.limits.BodyTooLarge()
	case err != nil && !errors.Is(err, fault.Overloaded):
		return nil, nil, fault.MalformedRequest.At("body", "is not %s, as Content-Encoding says: %v", encoding, err)
	default:
		return body, release, err
	}
}

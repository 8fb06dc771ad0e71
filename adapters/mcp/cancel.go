package mcp

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/gateway"
)

// cancellable has the requests that are running for clients from before 2026-07-28. Such a client cancels a request with another, which
// names the first by an id that is unique only to that client. So each is given a session id to send back. Nothing else is kept under it.
type cancellable struct{ byName sync.Map }

type requestName struct{ credential, session, id string }

// noteCancellation gives a client its session id, or acts on its cancellation.
func (s *toolServer) noteCancellation(w http.ResponseWriter) {
	if s.isStateless() {
		return
	}
	switch message := codec.ObjectOf(s.request.Data); message.Text("method") {
	case "initialize":
		w.Header().Set(gateway.SessionHeader, rand.Text())
	case "notifications/cancelled":
		if cancel, found := s.running.byName.Load(s.nameOf(codec.ObjectOf(message.Get("params")).Get("requestId"))); found {
			(*cancel.(*context.CancelFunc))()
		}
	}
}

func (s *toolServer) nameOf(id codec.Raw) requestName {
	return requestName{s.by.Credential, s.request.Header.Get(gateway.SessionHeader), string(id)}
}

// whileWanted returns a context that ends when the client hangs up, or cancels the request.
func (s *toolServer) whileWanted(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.request.Context(), cancel)
	if s.request.Header.Get(gateway.SessionHeader) == "" {
		return ctx, func() { stop(); cancel() }
	}
	name := s.nameOf(codec.ObjectOf(s.request.Data).Get("id"))
	s.running.byName.Store(name, &cancel)
	return ctx, func() {
		s.running.byName.CompareAndDelete(name, &cancel)
		stop()
		cancel()
	}
}

package rest

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/domain/codec"
)

const (
	eventStreamType    = "text/event-stream"
	streamWriteTimeout = 30 * time.Second
)

// feed is a source of server-sent events.
type feed struct {
	// start lets a client resume before its first event.
	start string
	// retry, if set, is how long an EventSource waits before it connects again.
	retry time.Duration
	// over says that the client has had all there is. The answer to that stops an EventSource from coming back.
	over bool
	// next returns within edge.KeepAliveInterval, and says whether more may follow.
	next  func() (events []serverEvent, more bool, err error)
	close func()
}

// serverEvent is one data line, since compact JSON has no line break.
type serverEvent struct {
	id   string
	data []byte
}

// followable adds a route that answers with R, or with a feed if the client accepts one.
func followable[P, R any](
	s *Server, op huma.Operation, read func(context.Context, request, *P) (R, error), follow func(context.Context, request, *P) (feed, error),
) {
	op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{
		applicationJSON: {Schema: schemaOf[R](s)},
		eventStreamType: {Schema: &huma.Schema{Type: huma.TypeString}},
	}}}
	rawRoute(s, op, func(ctx context.Context, r request, parameters *P) (func(), error) {
		if strings.Contains(r.Header.Get("Accept"), eventStreamType) {
			events, err := follow(ctx, r, parameters)
			return func() { s.stream(ctx, r.w, events) }, err
		}
		body, err := read(ctx, r, parameters)
		return func() { writeJSON(r.w, http.StatusOK, applicationJSON, body) }, err
	})
}

func beginStream(w http.ResponseWriter, retry time.Duration) {
	w.Header().Set("Content-Type", eventStreamType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	if retry > 0 {
		fmt.Fprintf(w, "retry: %d\n", retry.Milliseconds())
	}
}

func (s *Server) stream(ctx context.Context, w http.ResponseWriter, from feed) {
	if from.close != nil {
		defer from.close()
	}
	if from.over {
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(http.StatusNoContent)
		return
	}
	beginStream(w, from.retry)
	if from.start != "" {
		// An id alone dispatches nothing.
		fmt.Fprintf(w, "id: %s\n\n", from.start)
	}
	// Flush reports any failed write.
	for control := http.NewResponseController(w); control.Flush() == nil; {
		exchangeOf(w).account.Release() // What was read so far has been sent.
		events, more, err := from.next()
		if exchangeOf(w).allowWrite(streamWriteTimeout) != nil {
			return
		}
		if err != nil {
			problem, _ := codec.Encode(s.reporter.Problem(ctx, err))
			fmt.Fprintf(w, "event: problem\ndata: %s\n\n", problem)
			return
		}
		for _, e := range events {
			if e.id != "" {
				fmt.Fprintf(w, "id: %s\n", e.id)
			}
			// Fprintf would hold a copy of the event for as long as it is unread.
			fmt.Fprint(w, "data: ")
			_, _ = w.Write(e.data)
			fmt.Fprint(w, "\n\n")
		}
		if !more || s.node.IsDraining() {
			return
		}
		if len(events) == 0 {
			fmt.Fprint(w, ": keep-alive\n\n")
		}
	}
}

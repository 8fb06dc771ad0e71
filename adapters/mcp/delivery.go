package mcp

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const streamTimeout = 5 * time.Second

// deliver answers the request, and then records which answers have reached the client.
func (s *toolServer) deliver(w http.ResponseWriter, answer func(http.ResponseWriter)) {
	s.delivery.ResponseWriter, s.delivery.request = w, s.request.Request
	answer(&s.delivery)
	if s.delivery.isStream() {
		s.delivery.setDeadline(time.Now().Add(streamTimeout)) // The server has yet to write the stream's end.
	}
	for _, delivered := range s.delivery.made() {
		if err := delivered(context.WithoutCancel(s.request.Context())); err != nil {
			s.logger.Warn().Err(err).Msg("could not record that an answer was delivered; an equal call will get it again")
		}
	}
}

// delivery is the ResponseWriter of a request. It knows whether an answer was written while the client was still there.
type delivery struct {
	http.ResponseWriter
	request *http.Request

	mu      sync.Mutex
	awaited []func(context.Context) error
	written bool
}

// await is called before the answer is written.
func (d *delivery) await(delivered func(context.Context) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.awaited, d.written = append(d.awaited, delivered), false
}

func (d *delivery) Write(data []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.isStream() {
		// A client that reads no progress must not hold its action's outcome up.
		d.setDeadline(time.Now().Add(streamTimeout))
		// On HTTP/2 a deadline that passes resets the stream, even while there is nothing to write.
		defer d.setDeadline(time.Time{})
	} else if len(d.awaited) == 0 {
		return d.ResponseWriter.Write(data)
	}
	// JSON is written in one piece. With its length, the client has all of it before the handler returns.
	if strings.HasPrefix(d.Header().Get("Content-Type"), "application/json") {
		d.Header().Set("Content-Length", strconv.Itoa(len(data)))
	}
	present := d.request.Context().Err() == nil
	n, err := d.ResponseWriter.Write(data)
	d.written = present && err == nil && http.NewResponseController(d.ResponseWriter).Flush() == nil
	return n, err
}

func (d *delivery) isStream() bool {
	return strings.HasPrefix(d.Header().Get("Content-Type"), "text/event-stream")
}

func (d *delivery) setDeadline(deadline time.Time) {
	_ = http.NewResponseController(d.ResponseWriter).SetWriteDeadline(deadline) // If it fails, so does the next write.
}

// Unwrap lets the SDK flush.
func (d *delivery) Unwrap() http.ResponseWriter { return d.ResponseWriter }

func (d *delivery) made() []func(context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.written {
		return nil
	}
	return d.awaited
}

package grpc

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/parley/parley/adapters/connection"
	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/fault"
)

// prefixBytes is what gRPC puts before each message.
const prefixBytes = 5

// meter is a request's body, which holds each message to the limits on a body while it arrives.
// Connect reads no further than the message that it is asked for, so all that is read during one Receive is that message.
type meter struct {
	request *http.Request
	body    io.ReadCloser
	control *http.ResponseController
	server  *connection.Server
	budget  edge.Budget

	// read is how much of the current message has come, and held what it has taken of the budget.
	read, held int64
	// refusal is why Read has failed, which Connect would put in its own words.
	refusal error
}

func newMeter(w http.ResponseWriter, r *http.Request, server *connection.Server, budget edge.Budget) *meter {
	return &meter{request: r, body: r.Body, control: http.NewResponseController(w), server: server, budget: budget}
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.body.Read(p[:min(len(p), edge.SmallBody)])
	m.read += int64(n)
	switch size := m.read - prefixBytes; {
	case errors.Is(err, os.ErrDeadlineExceeded):
		m.refusal = fault.TooSlow.At("body", "came too slowly")
	case size > m.server.Limits.MaxBodyBytes():
		m.refusal = m.server.Limits.BodyTooLarge()
	case size > edge.SmallBody && m.held == 0:
		m.refusal = m.admitLarge()
	}
	if m.refusal != nil {
		return 0, m.refusal
	}
	return n, err
}

func (m *meter) admitLarge() error {
	most := m.server.Limits.MaxBodyBytes()
	if err := m.budget.Acquire(m.request.Context(), most); err != nil {
		return err
	}
	m.held = most
	return m.control.SetReadDeadline(time.Now().Add(edge.LargeBodyTimeout))
}

// Close ends a Read that is waiting. Unlike the rest, any goroutine may call it.
func (m *meter) Close() error { return m.body.Close() }

// awaitForever lifts the deadline for reading, since a stream may be idle between messages.
func (m *meter) awaitForever() { _ = m.control.SetReadDeadline(time.Time{}) } // HTTP/2 always can.

// receive reads one message, and returns its frame but for Decode. Its error is io.EOF if the client has sent its last.
func (m *meter) receive(stream connect.ServerStream, message any) (connection.Frame, error) {
	err := stream.Receive(message)
	switch {
	case m.refusal != nil:
		return connection.Frame{}, m.refusal
	case errors.Is(err, io.EOF) && m.read == 0:
		return connection.Frame{}, io.EOF
	case err != nil:
		return connection.Frame{}, fault.MalformedRequest.At("body", "is not a whole message of this method: %v", err)
	}
	size, held := m.read-prefixBytes, m.held
	m.read, m.held = 0, 0
	if held == 0 {
		return connection.Frame{Size: int(size), Release: func() {}}, nil
	}
	m.awaitForever()
	m.budget.Release(held - size)
	return connection.Frame{Size: int(size), Release: func() { m.budget.Release(size) }}, nil
}

// release gives back what is held for a message that did not arrive.
func (m *meter) release() {
	if m.held > 0 {
		m.budget.Release(m.held)
	}
}

// Package upstream is the gateway's client of MCP servers, over streamable HTTP and stdio.
package upstream

import (
	"context"
	"net/http"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/parley/parley/adapters/supervisor"
	"github.com/parley/parley/handlers/gateway"
)

// writeTimeout is how long a command may leave its input unread.
const writeTimeout = time.Minute

// Dialer implements gateway.Dialer and gateway.OAuth.
type Dialer struct {
	// Transport holds each connection to the rule for outbound addresses.
	Transport http.RoundTripper
	// MaxMessageBytes bounds each message from a server.
	MaxMessageBytes int
	Version         string
}

// Dial implements gateway.Dialer.
func (d Dialer) Dial(ctx context.Context, target gateway.Target) (gateway.Session, error) {
	s := newSession(target)
	transport, err := d.transportFor(s, target)
	if err != nil {
		return nil, err
	}
	if s.tap.Connection, err = transport.Connect(ctx); err != nil {
		s.Close()
		return nil, err
	}
	// A server's tools can depend on what its client can do, so that never changes.
	client := mcp.NewClient(&mcp.Implementation{Name: "parley", Version: d.Version}, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{}, MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	greeting := new(exchange)
	if s.client, err = client.Connect(context.WithValue(ctx, greetingKey{}, greeting), s.tap, nil); err != nil {
		err = s.explain(ctx, greeting, err)
		s.Close()
		return nil, err
	}
	s.protocol.Store(&s.client.InitializeResult().ProtocolVersion)
	go func() { s.tap.end(s.client.Wait()) }()
	return s, nil
}

func (d Dialer) transportFor(s *session, target gateway.Target) (_ mcp.Transport, err error) {
	if target.URL != "" {
		carrier, err := newCarrier(d, target, s.Protocol)
		// The SDK quotes its endpoint in errors, so only the carrier knows the real one.
		return &mcp.StreamableClientTransport{
			Endpoint: "http://server", HTTPClient: carrier.client(), DisableStandaloneSSE: true, MaxRetries: 2, MaxEventSize: d.MaxMessageBytes + 1,
		}, err
	}
	if s.process, err = supervisor.Start(supervisor.Program{Command: target.Command, Env: target.Env}); err != nil {
		return nil, err
	}
	return &mcp.IOTransport{Reader: s.process.Stdout, Writer: timedWriter{s.process.Stdin}, MaxLineLength: d.MaxMessageBytes}, nil
}

type timedWriter struct{ *os.File }

func (w timedWriter) Write(data []byte) (int, error) {
	_ = w.SetWriteDeadline(time.Now().Add(writeTimeout)) // The pipes of Windows have none.
	return w.File.Write(data)
}

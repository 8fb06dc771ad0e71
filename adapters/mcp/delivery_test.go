package mcp

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// pipeListener has no network under it, so that a test can skip time.
type pipeListener struct {
	conns   chan net.Conn
	closing sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, isOpen := <-l.conns; isOpen {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Close() error {
	l.closing.Do(func() { close(l.conns) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return new(net.TCPAddr) }

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	l.conns <- server
	return client, nil
}

// streamOverHTTP2 returns the body of an event stream that write fills.
func streamOverHTTP2(t *testing.T, write func(io.Writer)) io.Reader {
	listener, protocols := &pipeListener{conns: make(chan net.Conn)}, new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{Protocols: protocols, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := new(toolServer)
		s.request.Request = r
		s.deliver(w, func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", "text/event-stream")
			_ = http.NewResponseController(w).Flush()
			write(w)
		})
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://pipe/", nil)
	require.NoError(t, err)
	answer, err := (&http.Transport{Protocols: protocols, DialContext: listener.dial}).RoundTrip(request)
	require.NoError(t, err)
	t.Cleanup(func() { _ = answer.Body.Close() })
	return answer.Body
}

func TestAStreamMayPauseBetweenEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body, err := io.ReadAll(streamOverHTTP2(t, func(w io.Writer) {
			fmt.Fprint(w, "progress ")
			time.Sleep(2 * streamTimeout)
			fmt.Fprint(w, "result")
		}))
		require.NoError(t, err)
		require.Equal(t, "progress result", string(body))
	})
}

func TestAStreamThatIsNotReadIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, failed := time.Now(), make(chan error)
		streamOverHTTP2(t, func(w io.Writer) {
			_, err := w.Write(make([]byte, 8<<20))
			failed <- err
		})
		require.Error(t, <-failed)
		require.Equal(t, streamTimeout, time.Since(began))
	})
}

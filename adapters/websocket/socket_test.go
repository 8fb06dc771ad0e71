package websocket

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
)

type hijackable struct {
	http.ResponseWriter
	conn net.Conn
}

func (h hijackable) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return h.conn, bufio.NewReadWriter(bufio.NewReader(h.conn), nil), nil
}

// pipedSocket has no network under it, so that a test can skip time.
func pipedSocket(t *testing.T) (c *socket, peer net.Conn) {
	own, peer := net.Pipe()
	upgrade := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	upgrade.Header = http.Header{
		"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="},
	}
	c = new(socket)
	var err error
	c.conn, err = websocket.Accept(upgrading{hijackable{httptest.NewRecorder(), own}, &c.wire}, upgrade, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.conn.CloseNow() })
	return c, peer
}

func TestALargeEventIsNotCopiedForAPeerThatDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, peer := pipedSocket(t)
		written, large := make(chan error, 1), make([]byte, 8<<20)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		go func() { written <- c.WriteMail("cursor", large) }()
		synctest.Wait()
		runtime.ReadMemStats(&after)
		require.Empty(t, written)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(len(large)/2))
		go func() { _, _ = io.Copy(io.Discard, peer) }()
		require.NoError(t, <-written)
	})
}

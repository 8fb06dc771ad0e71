package rest

import (
	"bufio"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	maxUnwritten = 256 << 10
	closeLinger  = time.Second
)

// coalescing gives a WebSocket a connection that joins its writes. The library
// makes a system call for each frame, which costs more than storing a message.
type coalescing struct{ http.ResponseWriter }

func (w coalescing) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	joined := &coalescingConn{Conn: conn}
	joined.changed.L = &joined.mu
	buffers.Writer.Reset(joined)
	return joined, buffers, nil
}

// coalescingConn never waits to fill a write: each is whatever arrived during the last.
type coalescingConn struct {
	net.Conn

	mu        sync.Mutex
	changed   sync.Cond
	unwritten []byte
	flushing  bool
	err       error
}

func (c *coalescingConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.unwritten) >= maxUnwritten && c.err == nil {
		c.changed.Wait()
	}
	if c.err != nil {
		return 0, c.err
	}
	c.unwritten = append(c.unwritten, p...)
	if !c.flushing {
		c.flushing = true
		go c.flush()
	}
	return len(p), nil
}

func (c *coalescingConn) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.unwritten) > 0 && c.err == nil {
		data := c.unwritten
		c.unwritten = nil
		c.changed.Broadcast()
		c.mu.Unlock()
		_, err := c.Conn.Write(data)
		c.mu.Lock()
		c.err = err
	}
	c.flushing = false
	c.changed.Broadcast()
}

// Close lingers for what is unwritten, which is usually the closing frame.
func (c *coalescingConn) Close() error {
	if c.SetWriteDeadline(time.Now().Add(closeLinger)) == nil {
		c.mu.Lock()
		for c.flushing {
			c.changed.Wait()
		}
		c.mu.Unlock()
	}
	return c.Conn.Close()
}

package e2e

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// cable forwards connections to an address, except while it is cut.
type cable struct {
	address string
	// While it is muted, requests get through and their answers are lost.
	muted, lostAnswer atomic.Bool

	mu    sync.Mutex
	isCut bool
	ends  []net.Conn
}

func newCable(t *testing.T, to string) *cable {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	c := &cable{address: listener.Addr().String()}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go c.forward(t, near, to)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		c.cut()
	})
	return c
}

func (c *cable) forward(t *testing.T, near net.Conn, to string) {
	defer near.Close() //nolint:errcheck // A cut may have closed it.
	far, err := new(net.Dialer).DialContext(t.Context(), "tcp", to)
	if err != nil {
		return
	}
	defer far.Close() //nolint:errcheck // A cut may have closed it.
	if !c.carry(near, far) {
		return
	}
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	_, _ = io.Copy(answers{c, near}, far)
}

func (c *cable) carry(ends ...net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ends = append(c.ends, ends...)
	return !c.isCut
}

// answers is the way back along a cable.
type answers struct {
	cable *cable
	to    io.Writer
}

func (a answers) Write(p []byte) (int, error) {
	if a.cable.muted.Load() {
		a.cable.lostAnswer.Store(true)
		return len(p), nil
	}
	return a.to.Write(p)
}

func (c *cable) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, end := range c.ends {
		_ = end.Close()
	}
	c.isCut, c.ends = true, nil
}

func (c *cable) mend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isCut = false
	c.muted.Store(false)
	c.lostAnswer.Store(false)
}

package harness

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	mcpPath = "/mcp"
	// longestWaitMS is how long a coding agent is told to wait for this server, which may be waiting for a person. JavaScript's timers take no more.
	longestWaitMS = 1<<31 - 1
	maxBodyBytes  = 64 << 20
)

// localServer is all that a coding agent has a key to. The key opens nothing else, and is worthless once the run is over.
type localServer struct {
	url, key string
	server   *http.Server
	// serving is held for reading by each request.
	serving sync.RWMutex
}

// serveLocally gives each request a context that ends with ctx.
func serveLocally(ctx context.Context, routes http.Handler) (*localServer, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &localServer{url: "http://" + listener.Addr().String(), key: rand.Text()}
	s.server = &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !s.opens(r.Header.Get("X-Api-Key")) && !s.opens(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
				http.Error(w, "this needs the key of the run", http.StatusUnauthorized)
				return
			}
			s.serving.RLock()
			defer s.serving.RUnlock()
			r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
			routes.ServeHTTP(w, r)
		}),
	}
	go s.server.Serve(listener) //nolint:errcheck // It returns when it is closed.
	return s, nil
}

func (s *localServer) opens(key string) bool {
	return subtle.ConstantTimeCompare([]byte(key), []byte(s.key)) == 1
}

// close cuts the requests short, and waits until they have recorded what they have used.
func (s *localServer) close() {
	_ = s.server.Close() // Its only error is the listener's, which is of no more use.
	s.serving.Lock()
	defer s.serving.Unlock()
}

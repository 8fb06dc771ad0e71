// Package websocket is the WebSocket edge: it frames a connection's commands, inbox and calls as JSON.
package websocket

import (
	"context"
	"net/http"

	"github.com/coder/websocket"

	"github.com/parley/parley/adapters/connection"
	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/access"
)

// Dependencies are what the WebSockets need.
type Dependencies = connection.Dependencies

// Server makes connections of requests to upgrade.
type Server struct{ *connection.Server }

// New returns a server with no connections.
func New(deps Dependencies) *Server { return &Server{connection.NewServer(deps)} }

// Accept upgrades an agent's request. It returns at once, which lets go of the request and of its deep stack.
func (s *Server) Accept(w http.ResponseWriter, r *http.Request, by access.Principal, agent string, allowance *edge.Allowance) {
	s.upgrade(w, r, s.ForAgent(by, agent, allowance), &socket{limits: s.Limits, allowance: allowance, decode: decodeCommand})
}

// AcceptRequests is Accept for a connection of any caller's, whose commands stand each by itself.
func (s *Server) AcceptRequests(w http.ResponseWriter, r *http.Request, by access.Principal, allowance *edge.Allowance) {
	s.upgrade(w, r, s.ForRequests(by, allowance), &socket{limits: s.Limits, allowance: allowance, decode: decodeRequest})
}

func (s *Server) upgrade(w http.ResponseWriter, r *http.Request, c *connection.Connection, transport *socket) {
	var err error
	transport.conn, err = websocket.Accept(upgrading{w, &transport.wire}, r, nil)
	if err != nil {
		c.Discard()
		return // The library has answered.
	}
	transport.conn.SetReadLimit(s.Limits.MaxBodyBytes())
	// http.Server knows nothing of the request once it is upgraded.
	s.Limits.CountOpen(transport.allowance, 1)
	go func() {
		defer s.Limits.CountOpen(transport.allowance, -1)
		_ = c.Serve(context.Background(), transport) // The peer has been told, if it could be.
	}()
}

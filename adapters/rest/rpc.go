package rest

import (
	"net/http"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/handlers/command"
)

// RPC is a protocol that is known by its content type and not by a route, and has its own way to tell of an error.
type RPC interface {
	Takes(r *http.Request) bool
	Serve(w http.ResponseWriter, r *http.Request, by command.Caller, allowance *edge.Allowance)
	Refuse(w http.ResponseWriter, r *http.Request, err error)
}

// ShareWith has rpc serve the requests that it takes, behind this edge's tokens and limits. None of them is open to a stranger.
func (s *Server) ShareWith(rpc RPC) { s.rpc = rpc }

func (s *Server) serveRPC(x *exchange, r *http.Request) {
	// This is what the record of an agent that is shut out says it tried.
	r.Pattern = "gRPC"
	// A stream would outlive the session of a cookie.
	r.Header.Del("Cookie")
	by, err := s.caller(x, r)
	if err != nil {
		s.rpc.Refuse(x, r, err)
		return
	}
	s.rpc.Serve(x, r, by, x.allowance)
}

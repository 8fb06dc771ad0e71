// Package connection is what WebSocket and gRPC share: an agent's commands in order, its mail and calls by credit,
// and commands that stand each by itself. It knows no framing, which is a Transport's job.
package connection

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/parley/parley/adapters/commands"
	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/handlers/calls"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/messages"
	"github.com/parley/parley/internal/goroutines"
)

// Dependencies are what the connections need.
type Dependencies struct {
	Node      *command.Node
	Directory *directory.Directory
	Limits    *edge.Limits
	Reporter  *edge.Reporter
	Commands  *commands.Table
	Messages  *messages.Service
	Calls     *calls.Service
}

// Server is a node's connections, which http.Server cannot bring to an orderly end.
type Server struct {
	Dependencies

	open           sync.WaitGroup
	workers        *goroutines.Pool
	draining, life context.Context //nolint:containedctx // Each connection hangs its hooks on these.
	drain, abort   context.CancelFunc
}

// NewServer returns one with no connections.
func NewServer(deps Dependencies) *Server {
	s := &Server{Dependencies: deps, workers: goroutines.NewPool()}
	s.draining, s.drain = context.WithCancel(context.Background())
	s.life, s.abort = context.WithCancel(context.Background())
	return s
}

// ForAgent returns an agent's connection. It is open from now on, so the caller must Serve or Discard it.
func (s *Server) ForAgent(by access.Principal, agent string, allowance *edge.Allowance) *Connection {
	c := s.newConnection(by, allowance)
	c.agent, c.intake = agent, c
	c.line.room = semaphore.NewWeighted(s.Limits.MaxBodyBytes())
	return c
}

// ForRequests is ForAgent for a connection of any caller's, whose commands stand each by itself.
func (s *Server) ForRequests(by access.Principal, allowance *edge.Allowance) *Connection {
	c := s.newConnection(by, allowance)
	c.intake = &requests{Connection: c, running: semaphore.NewWeighted(edge.MaxOpenPerCaller)}
	return c
}

func (s *Server) newConnection(by access.Principal, allowance *edge.Allowance) *Connection {
	s.open.Add(1)
	return &Connection{server: s, by: by, standing: directory.Connected{Principal: by}, allowance: allowance}
}

// Drain has every connection answer what it has taken on, and close.
func (s *Server) Drain() { s.drain() }

// Wait returns once they have, and cuts them off when ctx ends. Call it once.
func (s *Server) Wait(ctx context.Context) {
	defer context.AfterFunc(ctx, s.abort)()
	s.open.Wait()
	s.workers.Close()
}

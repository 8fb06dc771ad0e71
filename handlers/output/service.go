// Package output carries what a function streams while it runs to those who follow its call.
package output

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/output"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/output"
)

// Calls say who may write and read, and how a call has ended.
type Calls interface {
	Tree(ctx context.Context, callID string) (call.Tree, error)
}

// Trust follows output to its reader.
type Trust interface {
	ReadFromCall(ctx context.Context, by command.Caller, c call.Call, label trust.Label) error
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	View      *view.Reader
	Streams   *command.Streams[output.Output]
	// Retention is how long the log keeps output.
	Retention time.Duration
	MasterKey access.MasterKey

	Calls Calls
	Trust Trust

	// swept is the seq of the last piece that rest has passed on this node.
	swept atomic.Int64
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	return []*reactor.Reactor{reactor.Every("output", time.Second, s.rest)}
}

// callFor returns a call that the caller may read.
func (s *Service) callFor(ctx context.Context, by access.Principal, id string) (call.Call, error) {
	if err := call.CheckID("id", id); err != nil {
		return call.Call{}, err
	}
	tree, err := s.Calls.Tree(ctx, id)
	if err == nil && !tree.Call(id).Involves(by) {
		err = call.Unknown("id")
	}
	return tree.Call(id), err
}

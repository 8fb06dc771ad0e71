package calls

import (
	"context"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/handlers/command"
	view "github.com/parley/parley/projections/calls"
)

type (
	treeCommand     = command.Command[call.Tree]
	treeTransaction = command.Transaction[call.Tree]
	treeOutcome     = command.Outcome[call.Tree]
)

// Trees is the streams of calls. It is the part of this feature that others build on, and it depends on none of them.
type Trees struct {
	node    *command.Node
	view    *view.Reader
	streams *command.Streams[call.Tree]
	// span, if set, is told of each call that ends on this node. It must not block.
	span func(call.Call, *function.Failure)

	shortcuts *shortcuts
}

// NewTrees takes the streams over.
func NewTrees(n *command.Node, reader *view.Reader, streams *command.Streams[call.Tree], span func(call.Call, *function.Failure)) *Trees {
	t := &Trees{node: n, view: reader, streams: streams, span: span, shortcuts: newShortcuts()}
	streams.Committed = t.announce
	streams.Finished = call.Tree.Dormant
	return t
}

// Tree returns the tree that a call is in, as of the log's head.
func (t *Trees) Tree(ctx context.Context, callID string) (call.Tree, error) {
	return t.streams.State(ctx, call.RootOf(callID))
}

// submit puts a command about one call in line for its tree.
func (t *Trees) submit(ctx context.Context, id string, c treeCommand) command.Pending[treeOutcome] {
	if err := call.CheckID("id", id); err != nil {
		return command.Refused[treeOutcome](err)
	}
	c.By = c.By.Within(id)
	return t.streams.Submit(ctx, call.RootOf(id), c)
}

// apply runs a decision that needs nothing but the tree, and has no idempotency key.
func (t *Trees) apply(ctx context.Context, by access.Principal, id string, decide command.Decision[call.Tree]) error {
	_, err := t.submit(ctx, id, treeCommand{By: command.As(by), Decide: decide})(ctx)
	return err
}

// OfferIsOver reports whether an event is the offer of an attempt that can no longer be worked on.
func (t *Trees) OfferIsOver(ctx context.Context, e *event.Event) (bool, error) {
	if !call.IsOffer(e) {
		return false, nil
	}
	offered, err := call.Streams.Decode(e.Bytes)
	if err != nil {
		return false, err
	}
	offer, _ := offered.Fact.(call.Requested)
	tree, err := t.Tree(ctx, offer.CallID)
	return tree.Ended(offer.CallID) || !tree.Call(offer.CallID).Holds(offer.Attempt), err
}

package audit

import (
	"cmp"
	"context"
	"slices"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/incident"
	"github.com/parley/parley/domain/receipt"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
	view "github.com/parley/parley/projections/audit"
	"github.com/parley/parley/projections/engine"
)

// walk is one search through causes, breadth first.
type walk struct {
	node  *command.Node
	view  *view.EvidenceReader
	calls Calls
	keys  access.Keyring

	chain   Chain
	visited map[event.Ref]bool
	queue   []event.Ref
}

func (w *walk) from(ctx context.Context, start event.Ref) (Chain, error) {
	w.visit(start)
	for len(w.queue) > 0 {
		next := w.queue[0]
		w.queue = w.queue[1:]
		if err := w.step(ctx, next, next == start); err != nil {
			return Chain{}, err
		}
	}
	slices.SortFunc(w.chain.Steps, func(a, b Cause) int { return cmp.Compare(a.seq, b.seq) })
	return w.chain, nil
}

func (w *walk) visit(refs ...event.Ref) {
	for _, ref := range refs {
		if ref.IsZero() || w.visited[ref] {
			continue
		}
		if len(w.visited) == maxSteps {
			w.chain.Truncated = true
			return
		}
		w.visited[ref] = true
		w.queue = append(w.queue, ref)
	}
}

func (w *walk) visitAll(entries []engine.Entry, err error) error {
	w.chain.Truncated = w.chain.Truncated || len(entries) == maxBranch
	for _, entry := range entries {
		w.visit(entry.Ref)
	}
	return err
}

func (w *walk) step(ctx context.Context, ref event.Ref, asked bool) error {
	seq, found, err := w.view.Seq(ctx, ref)
	if err != nil || !found {
		return err // A heartbeat may have aged out.
	}
	e, err := w.node.Event(ctx, ref)
	if err != nil {
		return err
	}
	w.chain.Steps = append(w.chain.Steps, Cause{ref, e.ID, e.Type, e.Recorded, e.Actor, w.keys.NameOf(e.Actor), audit.Describe(&e), asked, seq})
	w.visit(e.Cause)
	if receipt.Due(e.Fact) {
		if err := w.visitAll(w.view.ReceiptFor(ctx, seq, ref)); err != nil {
			return err
		}
	}
	if request, isRequest := e.Fact.(call.Requested); isRequest {
		if err := w.visitOccasion(ctx, request.Parent, e.Cause, seq); err != nil {
			return err
		}
	}
	return w.visitRelated(ctx, &e, asked)
}

// visitOccasion takes in what people did that let a call be made: they replayed its delivery, or approved something for its parent.
func (w *walk) visitOccasion(ctx context.Context, parent string, cause event.Ref, seq int64) error {
	if parent != "" {
		return w.visitStreams(w.view.ApprovedWithin(ctx, parent, seq, maxBranch))
	}
	if trigger.Streams.Has(cause.Stream) {
		return w.visitAll(w.view.LastReplay(ctx, cause.Stream, seq))
	}
	return nil
}

// visitRelated takes in what an event is about, beyond its cause.
func (w *walk) visitRelated(ctx context.Context, e *event.Event, asked bool) error {
	switch fact := e.Fact.(type) {
	case guard.Decided:
		if err := w.visitCall(ctx, fact.CallID, false); err != nil {
			return err
		}
		return w.visitAll(w.view.StreamEvents(ctx, e.Stream, maxBranch))
	case approval.Requested:
		return w.visitAll(w.view.StreamEvents(ctx, e.Stream, maxBranch))
	case trigger.Received:
		if asked {
			return w.visitAll(w.view.StreamEvents(ctx, e.Stream, maxBranch))
		}
	case trigger.Dispatched:
		return w.visitCall(ctx, fact.CallID, true)
	case incident.Opened:
		w.visit(fact.Evidence...)
	case incident.Recurred:
		w.visit(fact.Evidence...)
	}
	if call.Streams.Has(e.Stream) {
		return w.visitCall(ctx, e.Subject, asked)
	}
	if action.Streams.Has(e.Stream) || trigger.Streams.Has(e.Stream) {
		w.visit(event.Ref{Stream: e.Stream})
	}
	return nil
}

// visitCall takes in the event that first asked for a call, and perhaps the decisions within it.
func (w *walk) visitCall(ctx context.Context, id string, withDecisions bool) error {
	if id == "" {
		return nil
	}
	tree, err := w.calls.Tree(ctx, id)
	w.visit(tree.Call(id).Request.Ref)
	if err != nil || !withDecisions {
		return err
	}
	return w.visitStreams(w.view.DecisionsWithin(ctx, id, maxBranch))
}

func (w *walk) visitStreams(streams []event.Stream, err error) error {
	w.chain.Truncated = w.chain.Truncated || len(streams) == maxBranch
	for _, stream := range streams {
		w.visit(event.Ref{Stream: stream})
	}
	return err
}

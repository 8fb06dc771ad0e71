package calls

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

// RetryCall gives a call that has ended without success its one successor, and returns that.
func (s *Service) RetryCall(ctx context.Context, by command.Caller, id string) (CallState, error) {
	tree, err := s.treeFor(ctx, by.Principal, id)
	if err != nil {
		return CallState{}, err
	}
	if err := s.Erasures.CheckReopening(ctx); err != nil {
		return CallState{}, err
	}
	c := tree.Call(id)
	first, err := command.FactAt[call.Requested](ctx, s.Node, c.Request.Ref)
	if err != nil {
		return CallState{}, err
	}
	var hook call.WebhookSet
	if c.Webhook != 0 {
		hook, err = command.FactAt[call.WebhookSet](ctx, s.Node, event.Ref{Stream: c.Request.Ref.Stream, Revision: c.Webhook})
		if err != nil {
			return CallState{}, err
		}
	}
	limits, err := s.limitsOf(ctx, c)
	if err != nil {
		return CallState{}, err
	}
	first.StartsAt = time.Time{}
	if len(limits) > 0 {
		first.StartsAt = s.Node.Now()
	}
	retry := func(tree call.Tree, now time.Time) ([]event.Fact, error) {
		return tree.Retry(by.Principal, id, first, hook, s.Limits, now)
	}
	facts, err := retry(tree, s.Node.Now())
	if err != nil {
		return CallState{}, err
	}
	if len(facts) > 0 {
		if err := s.prepareRetry(ctx, tree, id); err != nil {
			return CallState{}, err
		}
	}
	// A call has one successor, which makes a repeat harmless.
	result, err := s.Trees.submit(ctx, id, treeCommand{By: command.As(by.Principal), Decide: retry})(ctx)
	if err != nil {
		return CallState{}, err
	}
	return s.showOutcome(ctx, by, result.State.Call(result.State.Call(id).Successor))
}

// prepareRetry holds a successor to what a new call is held to, and completes the journals that it will go by.
func (s *Service) prepareRetry(ctx context.Context, tree call.Tree, id string) error {
	c := tree.Call(id)
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return err
	}
	if _, err := declaredBy(state, "id", c.AgentID, c.Function); c.Capability == "" && err != nil {
		return err
	}
	if err := s.Policy.CheckContact(state, c.Caller, c.AgentID, c.Function); err != nil {
		return s.Policy.RecordDenial(context.WithoutCancel(ctx), command.System.Principal, err)
	}
	return s.Actions.Adopt(ctx, tree.Lineage(id)...)
}

// Deliver makes the call for a trigger's delivery, once, as the root of the tree with that id.
func (s *Service) Deliver(ctx context.Context, by access.Principal, id string, order call.Order) error {
	order = s.withSpan(order)
	result, err := s.Trees.streams.Execute(ctx, id, treeCommand{
		By: command.As(by),
		Decide: func(tree call.Tree, now time.Time) ([]event.Fact, error) {
			placed, err := tree.Request(by, id, order, s.Limits, now)
			return placed.Facts, err
		},
	})
	if err != nil {
		return err
	}
	return s.holdOffer(ctx, result.Events)
}

// Redeliver makes the call for a trigger's replay, once for each round, in the tree of the call that the delivery became before.
func (s *Service) Redeliver(ctx context.Context, by access.Principal, former, round string, order call.Order) (id string, err error) {
	tree, err := s.Trees.Tree(ctx, former)
	if err != nil {
		return "", err
	}
	if err := s.Actions.Adopt(ctx, tree.Lineage(tree.Latest(former).ID)...); err != nil {
		return "", err
	}
	order = s.withSpan(order)
	var made string
	err = s.Trees.apply(ctx, by, former, func(tree call.Tree, now time.Time) (facts []event.Fact, err error) {
		// The order is held to the rules for a new call. Their refusal counts only if the round has no call yet.
		asNew, refusal := call.Tree{}.Request(by, call.RootOf(former), order, s.Limits, now)
		var next call.Requested
		if refusal == nil {
			next, _ = asNew.Facts[0].(call.Requested)
		}
		made, facts, err = tree.Redeliver(former, round, next, s.Limits)
		if len(facts) > 0 && refusal != nil {
			return nil, refusal
		}
		return facts, err
	})
	if err != nil {
		return "", err
	}
	return made, nil
}

package calls

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/reactor"
)

// supervise times calls out, lapses their claims, and offers them again.
func (s *Service) supervise(ctx context.Context) error {
	due := func(ctx context.Context, now time.Time, limit int) ([]string, error) {
		return s.View.DueCalls(ctx, now, s.Presence.Uptime(s.Node.Now()), limit)
	}
	return reactor.Sweep(ctx, s.Node, s.View, due, func(id string) error { return s.advance(ctx, id) })
}

// reassign offers a call to another holder of its capability if its own has gone. It is apart
// from supervise because it needs other features' views, whose rebuild must delay no timeout.
func (s *Service) reassign(ctx context.Context) error {
	if err := s.Node.AwaitView(ctx, s.View.WithAgents); err != nil {
		return err
	}
	// One page is enough: a call that no other holder accepts stays in the list.
	stranded, err := s.View.StrandedCalls(ctx, reactor.SweepPage)
	if err != nil {
		return err
	}
	return reactor.ForEach(stranded, func(id string) error { return s.advance(ctx, id) })
}

// advance records what time has done to a call. Failing that, it begins the next attempt of a
// call whose back-off is over, or whose holder of a capability has gone before it claimed.
func (s *Service) advance(ctx context.Context, id string) error {
	var (
		uptime  time.Duration
		renewal call.Renewal
		first   call.Requested
		// next has no agent if there is no attempt to begin.
		next call.Holder
	)
	result, err := s.Trees.submit(ctx, id, treeCommand{
		By: command.System,
		Gather: func(ctx context.Context, tx *treeTransaction) (err error) {
			now, c := s.Node.Now(), tx.State.Call(id)
			uptime, next = s.Presence.Uptime(now), call.Holder{}
			renewal, err = s.renewalOf(ctx, c)
			if err != nil {
				return err
			}
			mayBeStranded := c.Offered() && c.Capability != ""
			if !c.RetryDue(now) && !mayBeStranded || len(tx.State.Advance(id, uptime, now)) > 0 {
				return nil
			}
			first, err = firstRequest(ctx, tx, c)
			if err != nil {
				return err
			}
			next, err = s.nextHolder(ctx, c, first.Input)
			return err
		},
		Decide: func(tree call.Tree, now time.Time) ([]event.Fact, error) {
			if facts := tree.WithRenewal(id, renewal).Advance(id, uptime, now); len(facts) > 0 {
				return facts, nil
			}
			if c := tree.Call(id); next.Agent == "" || c.Offered() && next.Agent == c.AgentID {
				return nil, nil
			}
			return tree.Offer(id, first, next, now), nil
		},
	})(ctx)
	if err != nil {
		return err
	}
	s.inviteHolder(ctx, id, result)
	return nil
}

// inviteHolder ignores a refusal. An agent that the session refuses still has the call, and is refused when it uses that memory.
func (s *Service) inviteHolder(ctx context.Context, id string, offered treeOutcome) {
	_ = s.invite(ctx, access.Principal{Actor: offered.State.Call(id).Caller}, offered.Events)
}

func firstRequest(ctx context.Context, tx *treeTransaction, c call.Call) (call.Requested, error) {
	e, err := tx.Event(ctx, c.Request.Ref)
	first, _ := e.Fact.(call.Requested)
	return first, err
}

// nextHolder returns the agent that has the call, unless another holder is better placed to take it.
func (s *Service) nextHolder(ctx context.Context, c call.Call, input codec.Raw) (call.Holder, error) {
	if c.Capability != "" {
		order := call.Order{Request: call.Request{Capability: c.Capability, Function: c.Function, Input: input, Consent: c.Consent}}
		err := s.assign(ctx, c.Caller, &order, c.AgentID)
		if fault.Temporary(err) {
			return call.Holder{}, err
		}
		if err == nil && !order.Declared.Consent.Exceeds(c.Consent) {
			return call.Holder{Agent: order.Agent, Ceiling: order.Origin, Limits: order.Declared.Limits}, nil
		}
		// Nobody else can take it, so it waits for this one.
	}
	limits, err := s.limitsOf(ctx, c)
	return call.Holder{Agent: c.AgentID, Limits: limits}, err
}

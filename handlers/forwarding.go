package handlers

import (
	"cmp"
	"context"
	"fmt"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
)

// resolveCauses sets each message's Cause to the event that its causationid names.
func (a *App) resolveCauses(ctx context.Context, by Caller, p posting) error {
	agent, _ := by.Actor.Agent()
	settled := false
	for i := range p.envelopes {
		envelope := &p.envelopes[i]
		if envelope.CausationID == "" {
			continue
		}
		cause, known, err := a.views.Cause(ctx, agent, envelope.CausationID)
		if err == nil && cause.IsZero() && !settled {
			// An event can be sent, or received, before these views have it.
			settled = true
			if err = a.settleAtHead(ctx); err == nil {
				cause, known, err = a.views.Cause(ctx, agent, envelope.CausationID)
			}
		}
		switch {
		case err != nil:
			return err
		case !cause.IsZero():
			err = a.checkChain(ctx, by.Actor, p.causeField, cause)
		case known:
			err = fault.Forbidden.At(p.causeField, "%s neither sent nor received the event %q", agent, envelope.CausationID)
		}
		if err != nil {
			return p.within(i, err)
		}
		envelope.Cause = cause
	}
	return nil
}

// checkChain refuses a message that would take its chain of causes past a limit.
// Only a sender's first refusal in a chain is recorded, so that a loop cannot fill the log.
func (a *App) checkChain(ctx context.Context, sender event.Actor, field string, cause event.Ref) error {
	chain, err := a.views.ChainOf(ctx, cause)
	reason := a.config.Limits.Breach(chain.Depth+1, chain.Size)
	if err != nil || reason == "" {
		return err
	}
	stopped := mesh.LoopStopped{Sender: sender, Origin: chain.Origin, Reason: reason}
	name := Caller{Principal: access.Principal{Actor: sender}, Key: fmt.Sprint(chain.Origin.Stream, "@", chain.Origin.Revision)}
	return cmp.Or(recordOnce(ctx, a.loops, name.streamID(), stopped), error(fault.LimitReached.At(field, "the message was not sent: %s", reason)))
}

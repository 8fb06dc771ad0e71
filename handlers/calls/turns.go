package calls

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/handlers/command"
)

// OfferAdmitted begins the attempt that has waited in line since that revision.
func (s *Service) OfferAdmitted(ctx context.Context, id string, revision int64) error {
	return s.Requeue(ctx, id, revision, nil)
}

// Requeue puts such an attempt in line again under other limits, or offers it if there are none.
func (s *Service) Requeue(ctx context.Context, id string, revision int64, limits function.Limits) error {
	var first call.Requested
	result, err := s.Trees.submit(ctx, id, treeCommand{
		By: command.System,
		Gather: func(ctx context.Context, tx *treeTransaction) (err error) {
			first, err = firstRequest(ctx, tx, tx.State.Call(id))
			return err
		},
		Decide: func(tree call.Tree, now time.Time) ([]event.Fact, error) {
			if facts := tree.Advance(id, 0, now); len(facts) > 0 || !tree.Call(id).WaitsForTurn(revision) {
				return facts, nil
			}
			return tree.Offer(id, first, call.Holder{Agent: tree.Call(id).AgentID, Limits: limits}, now), nil
		},
	})(ctx)
	if err != nil {
		return err
	}
	s.inviteHolder(ctx, id, result)
	return nil
}

// lateLimit is for a call that went on offer before its function had limits. In place of being claimed, it gets in line.
type lateLimit struct {
	first  call.Requested
	limits function.Limits
}

func (s *Service) gatherLateLimit(ctx context.Context, tx *treeTransaction, by access.Principal, id string) (late lateLimit, err error) {
	c := tx.State.Call(id)
	if c.Unadmitted() && by.Is(c.AgentID) {
		late.limits = limitsIn(s.Directory.Last(), c)
	}
	if late.applies() {
		late.first, err = firstRequest(ctx, tx, c)
	}
	return late, err
}

func (l lateLimit) applies() bool { return len(l.limits) > 0 }

func (l lateLimit) enqueue(tree call.Tree, id string, now time.Time) []event.Fact {
	return tree.Offer(id, l.first, call.Holder{Agent: tree.Call(id).AgentID, Limits: l.limits}, now)
}

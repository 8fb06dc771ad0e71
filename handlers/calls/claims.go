package calls

import (
	"context"
	"time"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

// Claim starts work on a call, or renews the claim.
func (s *Service) Claim(ctx context.Context, by command.Caller, id string, claim call.Claim) command.Pending[CallState] {
	return s.claim(ctx, by, id, claim, true)
}

// claim stores a mere renewal in the stream of renewals if it may, and anything else in the call's own.
func (s *Service) claim(ctx context.Context, by command.Caller, id string, claim call.Claim, mayRenew bool) command.Pending[CallState] {
	var (
		lacksFunction bool
		last          call.Renewal
		renewed       call.Renewed
		isRenewal     bool
		late          lateLimit
	)
	claimed := s.change(ctx, id, treeCommand{
		// An answer from the past would tell a worker that it holds a claim which has lapsed.
		By: withoutKey(by),
		Gather: func(ctx context.Context, tx *treeTransaction) (err error) {
			c, serves := tx.State.Call(id), true
			if c.Offered() {
				serves, err = s.Presence.Serves(ctx, by.Principal, claim, c.Function)
			} else {
				last, err = s.renewalOf(ctx, c)
			}
			lacksFunction = !serves
			if err == nil {
				late, err = s.gatherLateLimit(ctx, tx, by.Principal, id)
			}
			return err
		},
		Decide: func(tree call.Tree, now time.Time) ([]event.Fact, error) {
			facts, err := tree.Claim(by.Principal, id, claim, now)
			if err != nil {
				return nil, err
			}
			if lacksFunction {
				return nil, fault.WrongIdentity.At("id", "this worker does not serve the function %s", tree.Call(id).Function)
			}
			if late.applies() {
				return late.enqueue(tree, id, now), nil
			}
			renewed, isRenewal = tree.Call(id).AsRenewal(facts, last, s.RenewalRetention, now)
			isRenewal = isRenewal && mayRenew
			if isRenewal {
				return nil, nil
			}
			return facts, nil
		},
	})
	return command.Then(claimed, func(ctx context.Context, state CallState) (CallState, error) {
		if late.applies() {
			return CallState{}, fault.StaleAttempt.At("attempt", "the function now has limits, so the call %s is offered again when its turn comes", id)
		}
		if isRenewal {
			_, err := s.Renewals.Execute(ctx, id, command.Command[call.Renewal]{By: command.As(by.Principal), Decide: command.Record[call.Renewal](renewed)})
			if err != nil {
				return CallState{}, err
			}
			// If storing it took so long that the claim may have lapsed meanwhile, only the call's own stream can tell.
			if !state.RenewableAt(last, s.Node.Now()) {
				return s.claim(ctx, by, id, claim, false)(ctx)
			}
			state.ClaimExpiresAt = renewed.ExpiresAt
		}
		return state, s.handOver(ctx, state.Call)
	})
}

// handOver does what must be done before a worker gets a call that it has claimed.
func (s *Service) handOver(ctx context.Context, c call.Call) error {
	if err := s.Trust.Hold(ctx, c.AgentID, c.Product()); err != nil || !c.Journaled() {
		return err
	}
	return s.adoptLineage(ctx, c)
}

// renewalOf spares a call that has no claim the read.
func (s *Service) renewalOf(ctx context.Context, c call.Call) (call.Renewal, error) {
	if c.ClaimExpiresAt.IsZero() {
		return call.Renewal{}, nil
	}
	return s.Renewals.State(ctx, c.ID)
}

// adoptLineage completes the journal of a call that is older than journals, and of all below it, whose effects are its own too.
func (s *Service) adoptLineage(ctx context.Context, c call.Call) error {
	if !c.Predates() {
		return nil
	}
	tree, err := s.Trees.Tree(ctx, c.ID)
	if err != nil {
		return err
	}
	return s.Actions.Adopt(ctx, tree.Lineage(c.ID)...)
}

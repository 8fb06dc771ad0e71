package handlers

import (
	"cmp"
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trust"
)

// Authorization is the answer to an agent that asks before it acts.
type Authorization struct {
	DecisionID string `json:"decision_id"`
	guard.Verdict
	ActionHash string         `json:"action_hash"`
	Trust      trust.Level    `json:"trust" doc:"What policy saw."`
	Risk       string         `json:"risk" enum:"low,medium,high,critical,unknown"`
	Approval   ApprovalNeeded `json:"approval,omitzero"`
}

// ApprovalNeeded names the approval that a decision has opened.
type ApprovalNeeded struct {
	ID        string    `json:"id"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Authorize decides whether an agent may act, and records the answer. Under a
// call, the idempotency key is that call's alone, so a retried function finds its approval.
func (a *App) Authorize(ctx context.Context, by Caller, request guard.Proposal) Pending[Authorization] {
	agent, isAgent := by.Actor.Agent()
	if !isAgent {
		return Refused[Authorization](fault.Forbidden.New("only an agent can ask to act; use the token that it got when it registered"))
	}
	query, err := request.Query(agent)
	longest, badTTL := event.ParseSpan("ttl", request.TTL, guard.MaxTTL, time.Millisecond, guard.MaxTTL)
	if err = cmp.Or(err, badTTL); err == nil && request.CallID != "" {
		err = call.CheckID("call_id", request.CallID)
	}
	if err != nil {
		return Refused[Authorization](err)
	}
	by = by.within(request.CallID)
	id := by.streamID()
	decided := a.approvals.submit(ctx, id, command[approval.Approval]{by: by, opens: by.Key == "",
		request: named("authorize", query.ActionHash, request.Trust, request.Setting),
		decide: func(t *turn[approval.Approval]) ([]event.Fact, error) {
			state, err := a.confirmAtHead(t.ctx, by.Principal)
			if err != nil {
				return nil, err
			}
			inherited, err := a.trustOf(t.ctx, by.Principal, request.CallID)
			if err != nil {
				return nil, err
			}
			query := query
			query.Trust = trust.Lowest(inherited, query.Trust)
			d := a.decide(state, id, query)
			if d.CallID = request.CallID; d.Decision == guard.RequireApproval {
				if err := a.checkBacklog(t.ctx, agent); err != nil {
					return nil, err
				}
			}
			return approval.Record(d, t.now.Add(min(cmp.Or(d.TTL, a.config.ApprovalTTL), longest))), nil
		}})
	return then(decided, func(_ context.Context, result outcome[approval.Approval]) (Authorization, error) {
		d, _ := factOf[guard.Decided](result.events)
		requested, _ := factOf[approval.Requested](result.events)
		return Authorization{d.DecisionID, d.Verdict, d.ActionHash, d.Trust, d.Assessment.Risk, ApprovalNeeded{requested.ApprovalID, requested.ExpiresAt}}, nil
	})
}

// checkBacklog keeps one agent from burying the people who approve. It goes by the views, so a burst can overshoot.
func (a *App) checkBacklog(ctx context.Context, agent string) error {
	const maxPending = 1000
	pending, err := a.views.PendingActions(ctx, agent)
	if pending >= maxPending {
		return fault.LimitReached.New("%s already has %d actions waiting for approval", agent, pending)
	}
	return viewTrouble(err)
}

// decide puts a query before the catalogue and the policies.
func (a *App) decide(state *control.State, id string, q guard.Query) guard.Decided {
	q.Assessment = state.Tools.Assess(q.Action)
	return guard.Decided{DecisionID: id, Query: q, Verdict: a.judges.of(state.Policies).Decide(q)}
}

// confirmAtHead is Confirm for what must not slip past a freeze on another node.
func (a *App) confirmAtHead(ctx context.Context, by access.Principal) (*control.State, error) {
	state, err := a.directory.fresh(ctx)
	if err == nil && by != configuredAdmin {
		_, err = state.Confirm(by, clock())
	}
	return state, err
}

// trustOf returns the trust of the call that an agent cites, or else the lowest among its open calls.
func (a *App) trustOf(ctx context.Context, by access.Principal, callID string) (trust.Level, error) {
	if callID != "" {
		tree, err := a.calls.state(ctx, call.RootOf(callID))
		if err != nil {
			return "", err
		}
		cited, err := tree.Assigned(by, "call_id", callID)
		// Citing a call that it has not begun would let an agent pick a better one from its queue.
		if err == nil && cited.Status == call.StatusQueued {
			ambient, err := a.trustOf(ctx, by, "")
			return trust.Lowest(cited.Trust, ambient), err
		}
		return cited.Trust, err
	}
	agent, isAgent := by.Actor.Agent()
	if !isAgent {
		return trust.Internal, nil
	}
	// A lone node knows when it last wrote of a tainted call, and need not wait for anything later.
	err := a.awaitViews(ctx, a.lastTainted.Load())
	if err == nil && a.config.Node != "" {
		err = a.settleAtHead(ctx)
	}
	if err != nil {
		return "", err
	}
	taint, err := a.views.Taint(ctx, agent, clock())
	return trust.Lowest(trust.Internal, taint), viewTrouble(err)
}

package actions

import (
	"cmp"
	"context"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
)

// review puts an action before the policy and the budgets in force, as that of the scope's agent and at the trust that it first had.
func (s *Service) review(ctx context.Context, by command.Caller, scope budget.Scope, state action.Action) (action.Review, error) {
	inForce, err := s.Directory.ConfirmFresh(ctx, by.Principal)
	if err != nil {
		return action.Review{}, err
	}
	if _, err := inForce.Agents.PrincipalOf(scope.AgentID); err != nil || !state.Exists() {
		return action.Review{}, err
	}
	q, err := s.wholeQuery(state, scope.AgentID)
	if err != nil {
		return action.Review{}, err
	}
	d := s.Policy.Decide(inForce, command.NewID(), q)
	d.Action, d.Verdict = state.Action, d.After(state.First.Redact, state.Gateway)
	claims, uncountable := inForce.Claims(scope, q, s.Node.Now())
	if uncountable != nil && d.Decision != guard.Deny {
		d.Verdict = guard.Verdict{Decision: guard.Deny, Reason: uncountable.Error(), Rules: []string{budget.Rule}, PolicyVersion: d.PolicyVersion}
	}
	return action.Review{Decided: d, ApprovalEnds: s.Node.Now().Add(cmp.Or(d.TTL, s.ApprovalTTL)), Claims: claims}, nil
}

// wholeQuery is the action as that agent's, with the parameters that the record has blanked.
func (s *Service) wholeQuery(state action.Action, agent string) (guard.Query, error) {
	q := state.Query()
	q.AgentID = agent
	if state.First.WholeParameters.Ciphertext == erasure.Placeholder {
		return q, nil
	}
	whole, err := s.MasterKey.Open(state.First.WholeParameters)
	if whole != "" {
		q.Action.Parameters = codec.Raw(whole)
	}
	return q, err
}

// claimant is the agent that wants to run an action, with what policy says of that now.
func (s *Service) claimant(ctx context.Context, by command.Caller, scope budget.Scope, state action.Action) (action.Claimant, error) {
	review, err := s.review(ctx, by, scope, state)
	return action.Claimant{AgentID: scope.AgentID, TokenID: by.Credential, Key: by.StoredKey(), Review: review}, err
}

// judge puts a request before policy for the first time.
func (s *Service) judge(ctx context.Context, r *request) (guard.Decided, error) {
	inForce, err := s.Directory.ConfirmFresh(ctx, r.by.Principal)
	if err != nil {
		return guard.Decided{}, err
	}
	agent, _ := inForce.Agents.Agent(r.agent)
	if err := agent.CheckSignature(r.Signature, s.MasterKey); err != nil {
		return guard.Decided{}, err
	}
	inherited, err := s.Trust.TrustOf(ctx, r.by.Principal, r.work())
	if err != nil {
		return guard.Decided{}, err
	}
	q := r.query
	r.label = trust.Worst(inherited, q.Trust.From(trust.ByRequest))
	q.Trust, q.LoweredBy = r.label.Trust, r.label.LoweredBy
	d := s.Policy.Decide(inForce, r.id, q)
	d.CallID, d.Terms = r.CallID, r.Terms()
	if d.Decision != guard.Deny {
		if err := s.measure(ctx, r, inForce, d.Decision); err != nil {
			return guard.Decided{}, err
		}
		d.Verdict = budget.Escalate(d.Verdict, r.checkout.Overruns)
	}
	return d.Redacted(s.MasterKey.Seal)
}

// measure gives a request its claims. If policy asks a person anyway, the same question names the budgets that it would go over.
func (s *Service) measure(ctx context.Context, r *request, inForce *control.State, decision guard.Outcome) (err error) {
	r.claims, err = inForce.Claims(r.scope(), r.query, s.Node.Now())
	if err == nil && decision == guard.RequireApproval {
		r.checkout.Overruns, err = s.Budgets.Overruns(ctx, r.claims)
	}
	return err
}

// checkBacklog keeps one agent from burying the people who approve. It goes by the view, so a burst can overshoot.
func (s *Service) checkBacklog(ctx context.Context, agent string) error {
	const maxPending = 1000
	if err := command.AwaitBuilt(ctx, s.ApprovalView); err != nil {
		return err
	}
	pending, err := s.ApprovalView.PendingActions(ctx, agent)
	if pending >= maxPending {
		return fault.LimitReached.New("%s already has %d actions waiting for approval", agent, pending)
	}
	return err
}

package actions

import (
	"context"

	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/handlers/command"
)

// Rehearse says what policy and the budgets would decide. It stores nothing, and so allows nothing.
func (s *Service) Rehearse(ctx context.Context, by command.Caller, proposal Proposal) (Authorization, error) {
	r, err := s.newRequest(ctx, by, proposal)
	if err != nil {
		return Authorization{}, err
	}
	if err := r.checkCall(); err != nil {
		return Authorization{}, err
	}
	d, err := s.judge(ctx, r)
	if err != nil {
		return Authorization{}, err
	}
	overruns, err := s.Budgets.Overruns(ctx, r.claims)
	d.Verdict = budget.Escalate(d.Verdict, overruns)
	return Authorization{Verdict: d.Verdict, ActionHash: d.ActionHash, Trust: d.Trust, LoweredBy: d.LoweredBy, Risk: d.Assessment.Risk, Mutates: d.Mutates()}, err
}

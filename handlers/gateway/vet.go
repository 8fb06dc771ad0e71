package gateway

import (
	"context"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/redact"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
)

// Leave is the answer to a program that runs its own tools, asks before each, and reports nothing.
type Leave struct {
	Granted bool
	// Approved says that a person has granted it.
	Approved bool
	// Instead is what may run, if that is not what was asked for.
	Instead *guard.Action
	// Words say why it is not granted.
	Words string
}

// Vet waits for up to that long for a person, and asking again joins the same approval. reads is the trust of what the tool will return.
func (s *Service) Vet(ctx context.Context, by command.Caller, proposal guard.Proposal, reads trust.Label, wait time.Duration) (Leave, error) {
	agent, _ := by.Actor.Agent()
	query, err := proposal.Query(agent)
	if err != nil {
		return Leave{}, err
	}
	state, err := s.Actions.OpenAtOnce(ctx, by, proposal, call.Place{})
	if err != nil {
		return Leave{}, err
	}
	r := round{}
	if !state.Exists() {
		if r, state, err = s.askPerson(ctx, by, proposal, wait); err != nil {
			return Leave{}, err
		}
	}
	if state.Status != action.StatusAllowed {
		answer := r.explain(state, redact.NewMask(state.First.Redact.Model, proposal.Parameters))
		if answer.Delivered != nil {
			err = answer.Delivered(ctx)
		}
		return Leave{Words: answer.Words}, err
	}
	return s.grant(ctx, by, r, state, query, reads)
}

func (s *Service) askPerson(ctx context.Context, by command.Caller, proposal guard.Proposal, wait time.Duration) (round, action.Action, error) {
	r, state, err := s.attach(ctx, by, proposal)
	if err == nil && !state.Exists() {
		state, err = s.Actions.Open(ctx, r.by, proposal)
	}
	if err == nil {
		state, err = r.await(ctx, state, time.Now().Add(wait))
	}
	return r, state, err
}

func (s *Service) grant(ctx context.Context, by command.Caller, r round, state action.Action, asked guard.Query, reads trust.Label) (leave Leave, err error) {
	leave = Leave{Granted: true, Approved: state.ApprovalID != ""}
	if state.RunsAs() != asked.ActionHash {
		leave.Instead = new(state.Runs(asked.Action))
	}
	if leave.Approved {
		_, err = s.Actions.Consume(ctx, by, state.ApprovalID, approval.Intent{ActionHash: state.RunsAs()})
	} else if r.errand != "" {
		// Policy has come to allow it since the first look, and that holds for this request alone.
		err = r.close(ctx)
	}
	if err != nil {
		return Leave{}, err
	}
	return leave, s.Trust.Read(ctx, by, reads)
}

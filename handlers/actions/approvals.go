package actions

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/actions"
)

// alignApprovals is the reactor that expires approvals, and finishes what a pause left undone.
func (s *Service) alignApprovals(ctx context.Context) error {
	pauseErr := reactor.Sweep(ctx, s.Node, s.ApprovalView, s.ApprovalView.DuePauses, func(ref event.Ref) error {
		_, err := s.alignPauseAt(ctx, ref)
		return err
	})
	expiryErr := reactor.Sweep(ctx, s.Node, s.ApprovalView, s.ApprovalView.DueApprovals, func(id string) error { return s.alignApproval(ctx, id) })
	return errors.Join(pauseErr, expiryErr)
}

// alignApproval ends an approval, which may not exist, if its time is up or nothing waits for it, and lets its call know.
// It comes before each answer and each use, so that nobody is told that they approved, or may run, what was called off.
func (s *Service) alignApproval(ctx context.Context, id string) error {
	state, err := s.approvalStream(ctx, id)
	switch {
	case err != nil || state.Approval.Status == "" || state.Approval.ForTokens():
	case state.Exists():
		_, err = s.catchUp(ctx, state.CallID, id)
	default:
		_, err = s.alignPause(ctx, approval.Requested{Parties: approval.Parties{ApprovalID: id, CallID: state.Approval.CallID}}, event.Cause{})
	}
	return err
}

func (s *Service) approvalStream(ctx context.Context, id string) (action.Action, error) {
	if uuid.Validate(id) != nil {
		return action.Action{}, approval.Unknown()
	}
	return s.State(ctx, id)
}

// ruling decides on a person's answer, by the mesh's state as it is then.
type ruling func(asked approval.Approval, approver approval.Approver, inForce *control.State, now time.Time) ([]event.Fact, error)

// Approve records a person's yes.
func (s *Service) Approve(ctx context.Context, by command.Caller, id string, given approval.Ruling) (approval.Approval, error) {
	return s.rule(ctx, by, id, command.Named("approve", given),
		func(asked approval.Approval, approver approval.Approver, _ *control.State, now time.Time) ([]event.Fact, error) {
			return asked.Approve(approver, given, now)
		})
}

// Reject records a person's no.
func (s *Service) Reject(ctx context.Context, by command.Caller, id string, given approval.Ruling) (approval.Approval, error) {
	return s.rule(ctx, by, id, command.Named("reject", given),
		func(asked approval.Approval, approver approval.Approver, _ *control.State, now time.Time) ([]event.Fact, error) {
			return asked.Reject(approver, given, now)
		})
}

// Edit records a person's yes to a changed action, if policy lets it through.
func (s *Service) Edit(ctx context.Context, by command.Caller, id string, edit approval.Edit) (approval.Approval, error) {
	if err := by.Need(access.Approve); err != nil {
		return approval.Approval{}, err
	}
	scope, err := s.scopeOfApproval(ctx, id)
	if err != nil {
		return approval.Approval{}, err
	}
	decisionID := command.NewID()
	return s.rule(ctx, by, id, command.Named("edit", edit),
		func(asked approval.Approval, approver approval.Approver, inForce *control.State, now time.Time) ([]event.Fact, error) {
			var uncountable error
			facts, err := asked.Edit(approver, edit, func(q guard.Query) guard.Decided {
				_, uncountable = inForce.Claims(scope, q, now)
				return s.Policy.Decide(inForce, decisionID, q)
			}, now)
			return facts, fault.First(err, uncountable)
		})
}

// scopeOfApproval is where the action of an approval would spend.
func (s *Service) scopeOfApproval(ctx context.Context, id string) (budget.Scope, error) {
	state, err := s.approvalStream(ctx, id)
	if err != nil {
		return budget.Scope{}, err
	}
	return s.scopeOf(ctx, state.Approval.AgentID, state.Approval.CallID)
}

func (s *Service) rule(ctx context.Context, by command.Caller, id string, content any, decide ruling) (approval.Approval, error) {
	if err := by.Need(access.Approve); err != nil {
		return approval.Approval{}, err
	}
	if err := s.alignApproval(ctx, id); err != nil {
		return approval.Approval{}, err
	}
	var (
		approver approval.Approver
		inForce  *control.State
	)
	result, err := s.Decisions.Execute(ctx, id, actionCommand{
		// The scope keeps the key apart from that of the request which opened the stream.
		By: by.Within(id), Request: content,
		Gather: func(ctx context.Context, tx *actionTransaction) (err error) {
			approver, inForce, err = s.Directory.Approver(ctx, by.Principal, tx.State.Approval.AgentID)
			return err
		},
		Decide: func(state action.Action, now time.Time) ([]event.Fact, error) {
			return decide(state.Approval, approver, inForce, now)
		},
	})
	if len(result.Events) > 0 {
		err = approval.Refusal(result.Events[len(result.Events)-1].Fact)
	}
	if err != nil {
		return result.State.Approval, err
	}
	s.Node.News.Wake(view.AnswerTo(id))
	// The answer is stored, and the reactor resumes a paused call if this does not.
	_ = s.alignApproval(ctx, id)
	return result.State.Approval, nil
}

// Consume spends an approval on the action that has that hash. Only one request ever succeeds.
func (s *Service) Consume(ctx context.Context, by command.Caller, id string, intent approval.Intent) (approval.Approval, error) {
	agent, _ := by.Actor.Agent()
	return s.consume(ctx, by, agent, id, intent)
}

func (s *Service) consume(ctx context.Context, by command.Caller, agent, id string, intent approval.Intent) (approval.Approval, error) {
	if agent == "" {
		return approval.Approval{}, fault.Forbidden.New("only the agent that asked for an approval can consume it")
	}
	if err := s.alignApproval(ctx, id); err != nil {
		return approval.Approval{}, err
	}
	by = by.Within(id)
	var (
		claimant action.Claimant
		paying   checkout
	)
	result, err := s.submitPaying(ctx, id, &paying, actionCommand{
		By: by, Request: command.Named("consume", intent), Repeats: command.DecisionKnows,
		Gather: func(ctx context.Context, tx *actionTransaction) error {
			scope, err := s.scopeOf(ctx, agent, tx.State.CallID)
			if err != nil {
				return err
			}
			claimant, err = s.claimant(ctx, by, scope, tx.State)
			return err
		},
		Decide: func(state action.Action, now time.Time) ([]event.Fact, error) {
			facts, err := state.Consume(claimant, intent, now)
			facts, paying.due = state.WithinBudgets(facts, claimant.Review, guard.AtConsume, paying.Bill)
			return facts, err
		},
	})(ctx)
	if err != nil {
		return approval.Approval{}, err
	}
	// The call must count the action as an effect before its agent acts.
	if err := s.follow(ctx, result.State.CallID, id); err != nil {
		return approval.Approval{}, err
	}
	facts := make([]event.Fact, len(result.Events))
	for i, e := range result.Events {
		facts[i] = e.Fact
	}
	if refusal := action.Refusal(facts); refusal != nil {
		return result.State.Approval, refusal
	}
	return result.State.Approval, s.exposeToServer(ctx, by, agent, result.State.Action, result.State.CallID)
}

// Approval returns an approval once it is over or that long has passed.
func (s *Service) Approval(ctx context.Context, by command.Caller, id string, wait time.Duration) (approval.Approval, error) {
	found, err := directory.LongPoll(ctx, s.Directory, by.Principal, view.AnswerTo(id), wait, func(reader access.Principal) (approval.Approval, bool, error) {
		state, err := s.approvalStream(ctx, id)
		asked := state.Approval
		if err == nil && !asked.VisibleTo(reader) && !s.inherited(ctx, reader, asked) {
			return approval.Approval{}, true, approval.Unknown()
		}
		return asked, asked.Status != approval.StatusPending, err
	})
	if err != nil {
		return found, err
	}
	return found, s.showOne(ctx, by, found.AgentID, found.CallID, found.Label())
}

// inherited reports whether the reader has taken over the call that asked a question.
func (s *Service) inherited(ctx context.Context, reader access.Principal, asked approval.Approval) bool {
	if asked.Action != nil || asked.CallID == "" {
		return false
	}
	tree, err := s.Calls.Tree(ctx, asked.CallID)
	return err == nil && (reader.Is(tree.Call(asked.CallID).AgentID) || reader.Is(tree.Latest(asked.CallID).AgentID))
}

// Approvals lists approvals, newest first. An agent without a reading role sees its own.
func (s *Service) Approvals(ctx context.Context, by command.Caller, filter ApprovalFilter, want paging.Request) (page paging.Page[approval.Approval], err error) {
	agent, err := by.AgentFilter("", access.ReadApprovals)
	if err != nil {
		return page, err
	}
	if err := s.Node.AwaitView(ctx, s.ApprovalView); err != nil {
		return page, err
	}
	found, err := s.ApprovalView.Approvals(ctx, filter, agent, want.After, want.Limit)
	if err != nil {
		return page, err
	}
	var worst trust.Label
	for _, asked := range found.Items {
		worst = trust.Worst(worst, asked.Label())
	}
	return paging.Of(found, func(state approval.Approval) string { return state.ID }), s.showList(ctx, by, worst)
}

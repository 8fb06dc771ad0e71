package handlers

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/projections"
)

// Pause holds a call for a person's answer, and returns the approval that it waits for.
func (a *App) Pause(ctx context.Context, by Caller, id string, pause call.Pause) (approval.Approval, error) {
	// The worker may have heard the last answer before the call did.
	if tree, err := a.treeFor(ctx, by.Principal, id); err == nil && tree.Call(id).ApprovalID != "" {
		if err := a.alignApproval(ctx, tree.Call(id).ApprovalID); err != nil {
			return approval.Approval{}, err
		}
	}
	// A later attempt that asks the same under the same key gets the same approval.
	result, err := a.submitToCall(ctx, id, command[call.Tree]{by: by, request: named("pause", pause.Question.Question, pause.Details),
		decide: func(t *turn[call.Tree]) ([]event.Fact, error) {
			return t.state.Pause(by.Principal, id, newID(), pause, t.now)
		}})(ctx)
	if err != nil {
		return approval.Approval{}, err
	}
	paused, _ := factOf[call.Paused](result.events)
	return a.alignPause(ctx, paused.Approval, result.events[0].AsCause())
}

// alignPause brings a paused call and its approval, which are in two streams,
// into agreement. It may stop at any step and run again.
func (a *App) alignPause(ctx context.Context, request approval.Requested, cause event.Cause) (approval.Approval, error) {
	tree, err := a.calls.state(ctx, call.RootOf(request.CallID))
	if err != nil {
		return approval.Approval{}, err
	}
	result, err := a.approvals.execute(ctx, request.ApprovalID, command[approval.Approval]{by: system, cause: cause,
		decide: func(t *turn[approval.Approval]) ([]event.Fact, error) {
			switch {
			case t.next == 0:
				return t.state.Open(request), nil
			case tree.Call(request.CallID).ApprovalID != request.ApprovalID:
				return t.state.Withdraw(), nil
			default:
				return t.state.Expire(t.now), nil
			}
		}})
	if err == nil && result.state.Status != approval.StatusPending {
		_, err = a.submitToCall(ctx, request.CallID, command[call.Tree]{by: system, decide: func(t *turn[call.Tree]) ([]event.Fact, error) {
			return t.state.Resume(request.CallID, request.ApprovalID, t.now), nil
		}})(ctx)
	}
	return result.state, err
}

// alignApproval is alignPause for an approval that may not exist.
func (a *App) alignApproval(ctx context.Context, id string) error {
	state, err := a.approvals.state(ctx, id)
	if err == nil && state.CallID != "" {
		_, err = a.alignPause(ctx, approval.Requested{Parties: approval.Parties{ApprovalID: id, CallID: state.CallID}}, event.Cause{})
	}
	return err
}

// alignPauses is the reactor that finishes what requests left undone, and expires approvals.
func (a *App) alignPauses(ctx context.Context) error {
	return sweep(ctx, a, a.views.DuePauses, func(ref event.Ref) error {
		e, err := a.read(ctx, ref)
		if paused, ok := e.Fact.(call.Paused); ok {
			_, err = a.alignPause(ctx, paused.Approval, e.AsCause())
		}
		return err
	})
}

// Approve records a person's yes.
func (a *App) Approve(ctx context.Context, by Caller, id string, answer approval.Answer) (approval.Approval, error) {
	return a.answer(ctx, by, "approve", id, answer, approval.Approval.Approve)
}

// Reject records a person's no.
func (a *App) Reject(ctx context.Context, by Caller, id string, answer approval.Answer) (approval.Approval, error) {
	return a.answer(ctx, by, "reject", id, answer, approval.Approval.Reject)
}

func (a *App) answer(
	ctx context.Context, by Caller, name, id string, answer approval.Answer,
	decide func(approval.Approval, access.Principal, approval.Answer, time.Time) ([]event.Fact, error),
) (approval.Approval, error) {
	if err := cmp.Or(by.Need(access.Approve), checkApprovalID(id)); err != nil {
		return approval.Approval{}, err
	}
	// Nobody should be told that they approved a call which had ended.
	if err := a.alignApproval(ctx, id); err != nil {
		return approval.Approval{}, err
	}
	result, err := a.approvals.execute(ctx, id, command[approval.Approval]{by: by, request: named(name, answer),
		decide: func(t *turn[approval.Approval]) ([]event.Fact, error) {
			return decide(t.state, by.Principal, answer, t.now)
		}})
	if err == nil {
		a.views.Wake(projections.AnswerTo(id))
		// The answer is stored, and the reactor resumes the call if this does not.
		_ = a.alignApproval(ctx, id)
	}
	return result.state, err
}

func checkApprovalID(id string) error {
	if uuid.Validate(id) != nil {
		return approval.Unknown()
	}
	return nil
}

// Approval returns an approval once it is over or that long has passed.
func (a *App) Approval(ctx context.Context, by Caller, id string, wait time.Duration) (approval.Approval, error) {
	if err := checkApprovalID(id); err != nil {
		return approval.Approval{}, err
	}
	return awaitState(ctx, a, by.Principal, projections.AnswerTo(id), wait, func(by access.Principal) (approval.Approval, bool, error) {
		state, err := a.approvals.state(ctx, id)
		if err == nil && !state.VisibleTo(by) {
			return approval.Approval{}, true, approval.Unknown()
		}
		return state, state.Status != approval.StatusPending, err
	})
}

// Approvals lists approvals, newest first. An agent without a reading role sees its own.
func (a *App) Approvals(ctx context.Context, by Caller, status string, paging Paging) (Page[approval.Approval], error) {
	if err := cmp.Or(by.NeedAgentOr(access.ReadApprovals), a.settle(ctx)); err != nil {
		return Page[approval.Approval]{}, err
	}
	var agent string
	if !by.Can(access.ReadApprovals) {
		agent, _ = by.Actor.Agent()
	}
	approvals, err := a.views.Approvals(ctx, status, agent, paging.After, paging.Limit)
	return pageOf(approvals, func(state approval.Approval) string { return state.ID }), err
}

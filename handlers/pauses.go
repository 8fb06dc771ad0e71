package handlers

import (
	"context"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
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
		heirOf: func(tree call.Tree) []event.Actor { return tree.Predecessors(by.Principal, id) },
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

// alignPauses finishes what requests left undone, and expires questions.
func (a *App) alignPauses(ctx context.Context) error {
	return sweep(ctx, a, a.views.DuePauses, func(ref event.Ref) error {
		e, err := a.read(ctx, ref)
		if paused, ok := e.Fact.(call.Paused); ok {
			_, err = a.alignPause(ctx, paused.Approval, e.AsCause())
		}
		return err
	})
}

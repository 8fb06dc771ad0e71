package actions

import (
	"context"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
)

// Pause holds a call for a person's answer, and returns the approval that it waits for. A later run that asks the same gets
// the same approval. While the request is held, it is made again for up to that long.
func (s *Service) Pause(ctx context.Context, by command.Caller, callID string, pause call.Pause, wait time.Duration) (approval.Approval, error) {
	content := command.Named("pause", pause.Question.Question, pause.Details)
	digest, err := command.DigestOf(content)
	if err != nil {
		return approval.Approval{}, err
	}
	if err := pause.Check(); err != nil {
		return approval.Approval{}, err
	}
	placed, err := directory.WhileRefused(ctx, s.Directory, by, fault.Held, s.Calls.Changes(callID), wait, func(by command.Caller) (call.Placement, error) {
		approvalID := command.NewID()
		return s.Calls.Place(ctx, by, callID, content, func(tree call.Tree, now time.Time) (call.Placement, error) {
			return tree.Pause(by.Principal, callID, approvalID, pause, call.Mark{Key: by.Key, Digest: digest}, now)
		})
	})
	if err != nil {
		return approval.Approval{}, err
	}
	tree, err := s.Calls.Tree(ctx, callID)
	if err != nil {
		return approval.Approval{}, err
	}
	return s.alignPauseAt(ctx, tree.Call(callID).PauseAt(placed.ID))
}

func (s *Service) alignPauseAt(ctx context.Context, ref event.Ref) (approval.Approval, error) {
	e, err := s.Node.Event(ctx, ref)
	if err != nil {
		return approval.Approval{}, err
	}
	paused, _ := e.Fact.(call.Paused)
	return s.alignPause(ctx, paused.Approval, e.AsCause())
}

// alignPause brings a paused call and its approval, which are in two streams,
// into agreement. It may stop at any step and run again.
func (s *Service) alignPause(ctx context.Context, question approval.Requested, cause event.Cause) (approval.Approval, error) {
	tree, err := s.Calls.Tree(ctx, question.CallID)
	if err != nil {
		return approval.Approval{}, err
	}
	stillAsked := tree.Call(question.CallID).Asks(question.ApprovalID)
	result, err := s.Decisions.Execute(ctx, question.ApprovalID, actionCommand{
		By: command.System, Cause: cause,
		Decide: func(state action.Action, now time.Time) ([]event.Fact, error) {
			switch {
			case state.Approval.Status == "":
				return state.Approval.Open(question), nil
			case !stillAsked:
				return state.Approval.Withdraw(), nil
			default:
				return state.AdvanceApproval(now), nil
			}
		},
	})
	asked := result.State.Approval
	if err != nil || asked.Status == approval.StatusPending {
		return asked, err
	}
	return asked, s.Calls.Resume(ctx, question.CallID, asked)
}

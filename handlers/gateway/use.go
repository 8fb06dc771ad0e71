package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
)

// obstaclePause is how long a request waits, before it looks again, behind an equal action of its call that is in doubt.
const obstaclePause = time.Second

// ToolUse is a function's or a handler's request to use a tool. Unlike an MCP client, it says which use it is.
type ToolUse struct {
	Server    string    `json:"server" required:"true"`
	Tool      string    `json:"tool" required:"true"`
	Arguments codec.Raw `json:"arguments,omitzero" doc:"An object of up to 256 KiB; {} if left out."`
	CallID    string    `json:"call_id,omitzero" doc:"The call that the agent is working on."`
	call.Place
	Once        string `json:"once,omitzero" doc:"The author's name for the deed. With the server and the tool, it is done at most once."`
	CausationID string `json:"causation_id,omitzero" doc:"The id of the message that the agent is handling, whose trust the action has."`
}

// ToolAnswer is where a use stands.
type ToolAnswer struct {
	Status   action.Status `json:"status" enum:"succeeded,pending,failed,denied,rejected,expired,withdrawn"`
	ActionID string        `json:"action_id,omitzero" doc:"Absent for a read that needed no person."`
	Result   codec.Raw     `json:"result,omitzero" doc:"MCP's CallToolResult, if it has succeeded."`
	Detail   string        `json:"detail,omitzero" doc:"Otherwise why not, in words for a model."`
}

const statusPending action.Status = "pending"

// Use runs a tool as Call does. The request's key, its once and its call's journal say which action it is.
func (s *Service) Use(ctx context.Context, by command.Caller, use ToolUse, wait time.Duration) (ToolAnswer, error) {
	giveUp, key := time.Now().Add(wait), by.Key
	by.Work = trust.Work{CallID: cmp.Or(use.CallID, by.Work.CallID), MessageID: cmp.Or(use.CausationID, by.Work.MessageID)}
	// A read is decided afresh each time, so it leaves the key to an action.
	by.Key = ""
	j, err := s.prepare(ctx, by, Call{Server: use.Server, Request: gateway.Request{Method: gateway.CallTool, Name: use.Tool, Arguments: use.Arguments}})
	if err != nil {
		return failedBy(err)
	}
	j.proposal.CallID, j.proposal.CausationID, j.place = use.CallID, use.CausationID, use.Place
	if !*j.proposal.MutatesState && !j.server.Quarantined {
		answer, state, err := s.read(ctx, j)
		if err != nil || state.Exists() {
			return answerToRead(answer, err)
		}
	}
	if key == "" && use.Once == "" {
		return ToolAnswer{}, fault.InvalidField.At("Idempotency-Key", "is required, so that a repeat of the request does not run the tool again")
	}
	j.by.Key = cmp.Or(key, command.NewID())
	j.beginKey, j.proposal.Once, j.proposal.Begins = j.by.Key, use.Once, true
	return s.perform(ctx, j, giveUp)
}

func answerToRead(answer Answer, err error) (ToolAnswer, error) {
	switch {
	case err != nil:
		return failedBy(err)
	case answer.Result == nil:
		return ToolAnswer{Status: action.StatusDenied, Detail: answer.Words}, nil
	case gateway.WantsInput(answer.Result):
		return ToolAnswer{Status: action.StatusFailed, Detail: wantsInput}, nil
	default:
		return ToolAnswer{Status: action.StatusSucceeded, Result: answer.Result}, nil
	}
}

// failedBy makes an answer of an error that a model can do something about.
func failedBy(err error) (ToolAnswer, error) {
	if _, answered := errors.AsType[*ServerError](err); answered || errors.Is(err, fault.ServerFailed) || errors.Is(err, fault.InvalidInput) {
		return ToolAnswer{Status: action.StatusFailed, Detail: err.Error()}, nil
	}
	return ToolAnswer{}, err
}

// perform takes a use through its action. It answers only from the record, so that a rerun is told just what the first run was.
func (s *Service) perform(ctx context.Context, asked *job, giveUp time.Time) (ToolAnswer, error) {
	for {
		state, raised, err := s.Actions.Enter(ctx, asked.by, asked.proposal, asked.place, max(time.Until(giveUp), 0))
		if err != nil {
			return ToolAnswer{}, err
		}
		j, err := s.jobOf(ctx, asked, state)
		if err != nil {
			return ToolAnswer{}, err
		}
		step := gateway.Next(state, state.BegunWith(j.beginner(state.ID).StoredKey()), s.Node.Now())
		if raised > 0 || step == gateway.Tell {
			return s.tell(ctx, j, state, raised)
		}
		moved, err := s.advance(ctx, j, state, step, giveUp)
		if err != nil || !moved {
			return ToolAnswer{Status: statusPending, ActionID: state.ID}, err
		}
	}
}

// jobOf is the job for the action that a request was given. By a person's choice, that can be one of another tool.
func (s *Service) jobOf(ctx context.Context, asked *job, state action.Action) (_ *job, err error) {
	j := *asked
	if state.Gateway && (state.Action.Tool != j.Server || state.Action.Action != j.Name) {
		j.Server, j.Name = state.Action.Tool, state.Action.Action
		_, j.server, err = s.admit(ctx, j.by, j.Server)
	}
	return &j, err
}

// advance takes a step, and reports whether the action has moved on since.
func (s *Service) advance(ctx context.Context, j *job, state action.Action, step gateway.Step, giveUp time.Time) (moved bool, _ error) {
	await := func(wait time.Duration) (bool, error) {
		next, err := s.Actions.AwaitChange(ctx, j.by, state.ID, state.Status, wait)
		return next.Status != state.Status, err
	}
	if step == gateway.Escalate {
		if err := s.Actions.Escalate(ctx, j.by, state.ID, j.proposal.CallID, j.place.Attempt); err != nil {
			return false, err
		}
		return await(time.Until(giveUp))
	}
	end, err := s.run(ctx, j, state, giveUp)
	if errors.Is(err, fault.ServerFailed) {
		err = s.recordAbsence(ctx, j, state, err)
	}
	switch {
	case errors.Is(err, errOvertaken):
		return true, nil
	case errors.Is(err, fault.InDoubt):
		return await(min(time.Until(giveUp), obstaclePause))
	default:
		return !end.running, err
	}
}

// recordAbsence makes a failed try of a server that could not be reached. The function goes on from that error, so a rerun must get it too.
func (s *Service) recordAbsence(ctx context.Context, j *job, state action.Action, cause error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	begun, err := s.begin(ctx, j, state, 0)
	if err == nil {
		s.settle(ctx, j, j.server, begun, nil, reply{err: cause, harmless: true})
	}
	return err
}

// tell says where an action stands, or gives the error of the try that was raised.
func (s *Service) tell(ctx context.Context, j *job, state action.Action, raised int) (_ ToolAnswer, err error) {
	answer := ToolAnswer{Status: state.Status, ActionID: state.ID}
	if raised == 0 && state.Status == action.StatusFailed {
		raised = state.Try
	}
	switch {
	case raised > 0:
		answer.Status = action.StatusFailed
		answer.Detail, err = s.passFailure(ctx, j, state, state.History[raised-1].Error)
	case state.Status == action.StatusSucceeded:
		var passed Answer
		passed, err = s.passRecorded(ctx, j, state)
		answer.Result = passed.Result
		if hash, _ := j.proposal.AsAction().Hash(); err == nil && hash != state.First.ActionHash {
			answer.Result = j.noted(answer.Result, "This is the result of an earlier action, which was asked for in other words. Nothing has run again.")
		}
	case state.Status.Barred():
		answer.Detail = j.explain(state)
	case state.Status == action.StatusUnreported:
		answer.Status, answer.Detail = action.StatusFailed, "an agent that reports no outcomes may have done it, so it has not run again"
	default:
		answer.Status, answer.Detail = statusPending, j.explain(state)
	}
	return answer, err
}

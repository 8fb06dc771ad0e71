package gateway

import (
	"context"
	"errors"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/redact"
)

// All that a model is told about an action passes through this file, and so through the mask of what policy hides from it.

// maskOf hides those fields, with what they hold in the arguments as they were asked for and as a person may have edited them.
func (j *job) maskOf(fields []string, state action.Action) redact.Mask {
	return redact.NewMask(fields, j.Arguments, state.First.Action.Parameters, state.Action.Parameters)
}

func (j *job) modelMask(state action.Action) redact.Mask {
	return j.maskOf(state.First.Redact.Model, state)
}

func (j *job) explain(state action.Action) string { return gateway.Explain(state, j.modelMask(state)) }

func (j *job) client(state action.Action) Client {
	c := j.Client
	if tell := c.Progress; tell != nil {
		mask := j.modelMask(state)
		c.Progress = func(progress codec.Raw) { tell(gateway.Blank(progress, mask)) }
	}
	return c
}

// pass gives the agent what the server has said, and says so if a tool did not run as the model asked.
func (s *Service) pass(ctx context.Context, j *job, state action.Action, r reply) (Answer, error) {
	if err := s.Trust.Read(ctx, j.by, j.server.Label()); err != nil {
		return Answer{}, err
	}
	mask := j.modelMask(state)
	shown := r.without(mask)
	if r.err == nil && state.ActionHash != state.First.ActionHash && !gateway.WantsInput(r.result) {
		edited := gateway.Beside(r.result, mask).Value(state.Action.Parameters)
		shown.result = j.noted(shown.result, "A person changed the arguments before it ran, to "+string(edited)+".")
	}
	return Answer{Result: shown.result}, shown.err
}

// passRecorded is pass for the result that is on the record of an action which has succeeded.
func (s *Service) passRecorded(ctx context.Context, j *job, state action.Action) (Answer, error) {
	result := state.Result
	if !state.Gateway || state.LastTry().Outcome != action.StatusSucceeded {
		lead := "A person has found that it happened"
		if !state.Gateway {
			lead = "An agent has done it by itself"
		}
		result = gateway.Words(lead+", with the result "+string(j.modelMask(state).Value(result))+".", false)
	}
	return s.pass(ctx, j, state, reply{result: result})
}

// noted adds words that hide nothing to the result of a tool.
func (j *job) noted(result codec.Raw, words string) codec.Raw {
	if j.Method != gateway.CallTool {
		return result
	}
	return gateway.Note(result, words)
}

// without applies a mask.
func (r reply) without(mask redact.Mask) reply {
	if mask.IsZero() {
		return r
	}
	if r.result != nil {
		r.result = gateway.Blank(r.result, mask)
	}
	if refusal, answered := errors.AsType[*ServerError](r.err); answered {
		r.err = &ServerError{Code: refusal.Code, Message: mask.Knowing(refusal.Data).Text(refusal.Message), Data: mask.Knowing(codec.Quote(refusal.Message)).Value(refusal.Data)}
	} else if own, isOwn := errors.AsType[*fault.Error](r.err); isOwn {
		r.err = &fault.Error{Code: own.Code, Field: mask.Text(own.Field), Detail: mask.Text(own.Detail)}
	}
	return r
}

// forModel is the member of a failure's details that has its message as the model may see it.
// That cannot be worked out later, since the record keeps only the text of an error.
const forModel = "for_model"

// passFailure returns the error of a try that is on the record.
func (s *Service) passFailure(ctx context.Context, j *job, state action.Action, failure *function.Failure) (string, error) {
	if err := s.Trust.Read(ctx, j.by, j.server.Label()); err != nil {
		return "", err
	}
	if details := codec.ObjectOf(failure.Details); details.Get(forModel) != nil {
		return details.Text(forModel), nil
	}
	return j.modelMask(state).Text(failure.Message), nil
}

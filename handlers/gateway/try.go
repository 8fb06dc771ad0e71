package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/handlers/command"
)

const (
	// reportTime is how long after a tool's own time its outcome may be recorded, before the action is in doubt.
	reportTime  = 10 * time.Second
	reportPause = 250 * time.Millisecond
	// leastWait is what a request that has no time left still gives a tool that it has begun.
	leastWait = time.Second
)

// errOvertaken says that the action was changed, by policy or another request, just before it would have been begun.
var errOvertaken = errors.New("the action has moved on")

// ending is how a try ended.
type ending struct {
	reply
	state action.Action
	// running says that it has not, and the request can wait no longer.
	running bool
}

// run begins a try. Once it is begun, it goes on to its end with or without the request.
func (s *Service) run(ctx context.Context, j *job, state action.Action, giveUp time.Time) (ending, error) {
	// It may have waited for a long time.
	_, server, err := s.admit(ctx, j.by, j.Server)
	if err := fault.First(err, state.CheckNotErased()); err != nil {
		return ending{}, err
	}
	whole, err := s.MasterKey.Open(state.First.WholeParameters)
	if err != nil {
		return ending{}, err
	}
	// What runs is what was first asked for, as it was spelt then.
	asked := state.First.Action
	if whole != "" {
		asked.Parameters = codec.Raw(whole)
	}
	v, err := s.visit(ctx, j.by, server, true)
	if err != nil {
		return ending{}, err
	}
	limit := server.Setup.TimeLimit(true)
	// A begin that is stored must be followed by its try, even if the client hangs up meanwhile.
	detached := context.WithoutCancel(ctx)
	begun, err := s.begin(detached, j, state, limit)
	if err != nil {
		v.end()
		return ending{}, err
	}
	ended := make(chan ending, 1)
	go func() {
		defer v.end()
		ended <- s.settle(detached, j, server, begun, asked.Parameters, s.try(detached, j, v, begun, j.As(begun.Runs(asked))))
	}()
	patience := time.NewTimer(max(time.Until(giveUp), leastWait))
	for draining := s.Node.Draining; ; {
		select {
		case end := <-ended:
			return end, nil
		case <-draining:
			// The client is told to ask again before its connection is cut.
			draining = nil
			patience.Reset(leastWait)
		case <-patience.C:
			return ending{state: begun, running: true}, nil
		case <-ctx.Done():
			return ending{}, ctx.Err()
		}
	}
}

// beginner is the caller as a begin records it.
func (j *job) beginner(id string) command.Caller {
	return command.Caller{Principal: j.by.Principal, Key: j.beginKey}.Within(id)
}

func (s *Service) begin(ctx context.Context, j *job, state action.Action, limit time.Duration) (action.Action, error) {
	if s.Node.IsDraining() {
		return state, command.ErrShuttingDown
	}
	start := action.Start{CallID: j.proposal.CallID, Attempt: j.place.Attempt, TTL: (limit + reportTime).String()}
	begun, refusal := s.Actions.Permit(ctx, j.beginner(state.ID), state, start)
	if refusal == nil {
		return begun, nil
	}
	if now, err := s.Actions.Current(ctx, state.ID); err == nil && (now.Status != state.Status || now.Try != state.Try) && !fault.Temporary(refusal) {
		return now, errOvertaken
	}
	return state, refusal
}

// try runs the tool.
func (s *Service) try(ctx context.Context, j *job, v visit, begun action.Action, request gateway.Request) reply {
	if begun.ActionHash != begun.First.ActionHash {
		if misfit, found := errors.AsType[*fault.Error](s.checkArguments(v.server, request)); found {
			// The cause would quote the value, which may be hidden from the model and too short to strike.
			return reply{err: fault.InvalidInput.At(misfit.Field, "does not fit the tool's schema, as a person has changed it"), harmless: true}
		}
	}
	m := Message{Method: j.Method, Params: request.Params(), Client: j.client(begun), IdempotencyKey: begun.IdempotencyKey}
	return v.send(ctx, j.proposal.Action, m, v.server.Setup.TimeLimit(true))
}

// settle records the outcome of a try. asked are the parameters of the first request for its action.
func (s *Service) settle(ctx context.Context, j *job, server gateway.Server, begun action.Action, asked codec.Raw, r reply) ending {
	hidden := begun.First.Redact
	recorded := r.without(j.maskOf(hidden.Record, begun).Knowing(asked))
	outcome := s.outcomeOf(begun, recorded)
	outcome.Trust = server.Setup.Trust
	if outcome.Error != nil && len(hidden.Model) > 0 {
		shown := s.outcomeOf(begun, recorded.without(j.modelMask(begun))).Error
		outcome.Error.Details = codec.Object{{Name: forModel, Value: codec.Quote(shown.Message)}}.Encode()
	}
	for giveUp := time.Now().Add(reportTime); ; time.Sleep(reportPause) {
		state, err := s.Actions.ReportOutcome(ctx, j.by, begun.ID, outcome)
		if err == nil {
			return ending{reply: r, state: state}
		}
		if !fault.Temporary(err) || time.Now().After(giveUp) {
			s.Node.Logger.Error().Err(err).Str("action", begun.ID).Msg("could not record the outcome of an action, which will be in doubt")
			return ending{reply: r, state: begun}
		}
	}
}

// outcomeOf takes an error for a doubt, unless it shows that the tool did nothing.
func (s *Service) outcomeOf(begun action.Action, r reply) action.Outcome {
	outcome := action.Outcome{Try: begun.Try, Gateway: true}
	fail := func(code, message string, harmless bool) action.Outcome {
		outcome.Error = &function.Failure{Code: code, Message: fmt.Sprintf("%.*s", s.Node.MaxEventBytes/16, message)}
		if harmless || !begun.Mutates {
			outcome.Acted = new(false)
		}
		return outcome
	}
	switch {
	case r.err != nil:
		return fail(fault.ServerFailed.Name, r.err.Error(), r.harmless)
	case gateway.WantsInput(r.result):
		return fail("input_required", wantsInput, true)
	case gateway.IsError(r.result):
		return fail("tool_error", gateway.Said(r.result), false)
	case codec.CheckData("result", r.result, s.Node.MaxEventBytes) != nil:
		outcome.Result = gateway.Words("The result was too large or too deep to keep. Its SHA-256 is "+canon.Sum(r.result)+".", false)
	default:
		outcome.Result = r.result
	}
	return outcome
}

const wantsInput = "the server asks its client for input first"

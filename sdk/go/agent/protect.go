package agent

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/wire"
)

// ErrNotAllowed is wrapped by the error of a protected tool that did not run.
var ErrNotAllowed = errors.New("not allowed")

// Tool is what policy knows a function by.
type Tool struct {
	Name, Action string
	// ReadOnly says that it changes nothing. Unless it is also HighRisk, it then runs while Parley cannot be reached.
	ReadOnly, HighRisk bool
	// Idempotent says that it gives IdempotencyKey to its provider, so that it can be begun again when it is in doubt.
	Idempotent bool
	// Client has an agent's token, for use outside an agent's functions.
	Client *client.Client
}

// Resourcer is implemented by parameters that name what they act on.
type Resourcer interface{ Resource() string }

// Oncer is implemented by parameters that name their deed, such as by the id of a refund request. It is then done once in the whole mesh.
type Oncer interface{ Once() string }

// DidNotAct marks a tool's error as proof that it did nothing, so that it can be begun again. Any other error leaves its action in doubt.
func DidNotAct(err error) error { return &unactedError{error: err} }

type unactedError struct {
	error
	// reported is set by the tool that returned the error. If that tool ran inside another,
	// the outer one may pass the same error on, and it proves nothing about the outer one.
	reported atomic.Bool
	// passedOn is set by such an outer tool.
	passedOn atomic.Bool
}

func (e *unactedError) Unwrap() error { return e.error }

// Declined reports whether an error is a tool's word that it did nothing, and asks for no other attempt.
func Declined(err error) bool {
	unacted, ok := errors.AsType[*unactedError](err)
	// One that wraps nothing comes from the record, which does not say whether it was passed on.
	return ok && unacted.error != nil && !unacted.passedOn.Load() && !failureOf(err).Retryable
}

type keyInContext struct{}

// IdempotencyKey returns the key for a protected tool to give to its provider. It is the same on every try, and empty outside such a tool.
func IdempotencyKey(ctx context.Context) string {
	key, _ := ctx.Value(keyInContext{}).(string)
	return key
}

type guarded[P any] struct {
	Tool
	// strict is set once Parley has shown the tool to need more care than it claims.
	strict atomic.Bool
	// tickets is for its uses outside an agent.
	tickets tickets
}

// Protect returns run behind the guard. P must encode as a JSON object. If a person approves, run gets the
// parameters as they approved them. A function or a handler that runs again gets the first run's result.
func Protect[P, R any](tool Tool, run func(context.Context, P) (R, error)) func(context.Context, P) (R, error) {
	g := &guarded[P]{Tool: tool}
	return func(ctx context.Context, parameters P) (result R, err error) {
		u, err := g.newUse(ctx, parameters)
		if err != nil {
			return result, g.errNotAllowed(err)
		}
		if err := u.permit(ctx); err != nil {
			return result, g.errNotAllowed(err)
		}
		if u.decision.Raised != nil {
			return result, u.noteError(u.raised())
		}
		u.toolCall.NoteDecision(g.Name+"."+g.Action, u.decision)
		switch {
		case u.decision.Status == "succeeded":
			u.noteResult(ctx)
			// A person who resolves an action need not give what the tool would have.
			result, err = wire.As[R](u.decision.Result)
			if err != nil && u.run != nil {
				u.run.log.Warn("an action's result does not fit its tool", "action", u.decision.ActionID, "error", err)
			}
			return result, nil
		case u.leave.Try == 0:
			// It changes nothing, so it was not begun and has no outcome to report.
			return run(ctx, u.parameters)
		}
		err = u.perform(ctx, func(ctx context.Context) (_ any, err error) {
			result, err = run(ctx, u.parameters)
			return result, err
		})
		return result, err
	}
}

func (g *guarded[P]) errNotAllowed(cause error) error {
	return fmt.Errorf("%s.%s is %w: %w", g.Name, g.Action, ErrNotAllowed, cause)
}

func (g *guarded[P]) describe(parameters P) (action client.Action, hash string, err error) {
	action = client.Action{Tool: g.Name, Action: g.Action, MutatesState: !g.ReadOnly}
	if named, ok := implementing[Resourcer](parameters); ok {
		action.Resource = new(named.Resource())
	}
	action.Parameters, err = wire.Encode(parameters)
	if err != nil {
		return action, "", err
	}
	hash, err = action.Hash()
	return action, hash, err
}

// implementing finds a method of the parameters, whether its receiver is a pointer or not.
func implementing[I, P any](parameters P) (I, bool) {
	if named, ok := any(&parameters).(I); ok {
		return named, true
	}
	named, ok := any(parameters).(I)
	return named, ok
}

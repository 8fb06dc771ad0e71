package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/wire"
)

// ErrNotAllowed is wrapped by the error of a protected tool that did not run.
var ErrNotAllowed = errors.New("not allowed")

var errSpent = errors.New("an earlier run began it, and may or may not have finished")

// Tool is what policy knows a function by.
type Tool struct {
	Name, Action string
	// ReadOnly says that it changes nothing. Unless it is also HighRisk, it then runs while Parley cannot be reached.
	ReadOnly, HighRisk bool
	// Client has an agent's token, for use outside an agent's functions.
	Client *client.Client
}

// Resourcer is implemented by parameters that name what they act on.
type Resourcer interface{ Resource() string }

type guarded[P any] struct {
	Tool
	// strict is set once Parley has shown the tool to need more care than it claims.
	strict atomic.Bool
}

// Protect returns run behind the guard. P must encode as a JSON object. If a person approves, run
// gets the parameters as they approved them, once. Inside a function its result is a step,
// and neither a function nor a handler that runs again begins it a second time.
func Protect[P, R any](tool Tool, run func(context.Context, P) (R, error)) func(context.Context, P) (R, error) {
	g := &guarded[P]{Tool: tool}
	return func(ctx context.Context, parameters P) (R, error) {
		action, err := g.action(parameters)
		r, outside := runOf(ctx)
		var key string
		if err == nil && outside == nil {
			key, err = r.key(ctx, tool.Name+"."+tool.Action, action)
		}
		if err != nil {
			return *new(R), g.refusal(err)
		}
		work := func(ctx context.Context) (R, error) {
			allowed, err := g.permit(ctx, r, key, action, parameters)
			for again := 1; tool.ReadOnly && r != nil && errors.Is(err, errSpent); again++ {
				allowed, err = g.permit(ctx, r, fmt.Sprint(key, ":", again), action, parameters)
			}
			if err != nil {
				return *new(R), g.refusal(err)
			}
			return run(ctx, allowed)
		}
		// Reading again does no harm, and what was read need not be on the record.
		if outside != nil || r.CallID == "" || tool.ReadOnly {
			return work(ctx)
		}
		return recorded(ctx, r, key, work)
	}
}

func (g *guarded[P]) refusal(cause error) error {
	return fmt.Errorf("%s.%s is %w: %w", g.Name, g.Action, ErrNotAllowed, cause)
}

func (g *guarded[P]) action(parameters P) (action client.Action, err error) {
	action = client.Action{Tool: g.Name, Action: g.Action, MutatesState: !g.ReadOnly}
	if named, ok := any(&parameters).(Resourcer); ok {
		action.Resource = new(named.Resource())
	} else if named, ok := any(parameters).(Resourcer); ok {
		action.Resource = new(named.Resource())
	}
	action.Parameters, err = wire.Encode(parameters)
	return action, err
}

// permit returns the parameters that may run. r is nil outside an agent.
func (g *guarded[P]) permit(ctx context.Context, r *run, key string, action client.Action, parameters P) (P, error) {
	api, proposal := g.Client, client.Proposal{Action: action}
	if r != nil {
		api, proposal.CallID = r.api, r.CallID
	} else if api == nil {
		return parameters, errors.New("outside an agent's functions, the tool needs a Client")
	}
	hash, err := action.Hash()
	if err != nil {
		return parameters, err
	}
	decision, err := api.Authorize(client.WithKey(ctx, key), proposal)
	if err == nil && (decision.Decision != "allow" || decision.Risk == "high" || decision.Risk == "critical") {
		g.strict.Store(true)
	}
	// An earlier attempt may have been told no.
	harmless := g.ReadOnly && !g.HighRisk && !g.strict.Load() && InfoOf(ctx).Attempt <= 1
	switch {
	case errors.Is(err, client.ErrUnreachable) && harmless:
		return parameters, nil
	case err != nil:
		return parameters, err
	case decision.ActionHash != hash:
		return parameters, errors.New("the decision is for another action")
	case decision.Decision == "allow" && (r == nil || g.ReadOnly):
		return parameters, nil
	case decision.Decision == "allow":
		return parameters, r.begin(ctx, key)
	case decision.Decision != "require_approval":
		return parameters, errors.New(decision.Reason)
	}
	if r != nil {
		r.yield()
	}
	return g.approved(ctx, api, decision.Approval.ID)
}

// begin does for an action that policy allows what consuming does for an approved one: only one run gets past it.
// A handler has no steps, so its mark is in the agent's memory. A call's cannot be, since another holder of a capability may take it over.
func (r *run) begin(ctx context.Context, key string) error {
	ctx = client.WithKey(ctx, "")
	if r.CallID == "" {
		_, err := r.api.Memory("agent").Write(ctx, "parley:begun:"+key, client.Write{Value: r.event.Cursor(), IfVersion: new(int64)})
		if client.Code(err) == "version_conflict" {
			return errSpent
		}
		return err
	}
	mine := strconv.AppendQuote(nil, rand.Text())
	first, err := r.api.RecordStep(ctx, r.CallID, key+":begun", mine)
	if err == nil && !bytes.Equal(first, mine) {
		return errSpent
	}
	return err
}

// approved reads the parameters back from the approval, so that nothing can have changed them during the wait.
func (g *guarded[P]) approved(ctx context.Context, api *client.Client, id string) (parameters P, err error) {
	approval, err := api.AwaitApproval(ctx, id)
	switch {
	case err != nil:
		return parameters, err
	case approval.Status == "consumed":
		return parameters, errSpent
	case !approval.Approved() || approval.Action == nil:
		return parameters, errors.New(strings.TrimSuffix("its approval is "+approval.Status+": "+approval.Comment, ": "))
	}
	if parameters, err = wire.As[P](approval.Action.Parameters); err != nil {
		return parameters, fmt.Errorf("the approved parameters do not fit: %w", err)
	}
	action, err := g.action(parameters)
	hash, unfit := action.Hash()
	if err = cmp.Or(err, unfit); err == nil && hash != approval.ActionHash {
		err = errors.New("what would run is not exactly what was approved")
	}
	if err != nil {
		return parameters, err
	}
	return parameters, api.Consume(ctx, id, hash)
}

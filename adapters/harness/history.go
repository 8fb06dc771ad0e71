package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/sdk/go/client"
)

// Inside the SDK's step S, the journal has these for the nth run:
//
//	S/start:n     its session
//	S/turn:n.k    each request to the model, with its tokens
//	S/run:n       written by a later run. The actions are inside it, so reading it accounts for them.

type startRecord struct {
	SessionID string `json:"session_id"`
}

type turnRecord struct {
	totals
	// Unreported is how many more tokens it may have used, if its usage never came.
	Unreported int64 `json:"unreported_tokens,omitzero"`
	// ElapsedMS is how much of the time limit had been used by then.
	ElapsedMS int64 `json:"elapsed_ms"`
}

// history is what earlier runs of the step have done.
type history struct {
	// starts has the branch of each.
	starts    []string
	sessionID string
	actionIDs []string
	// These are of this call alone, since a retry has its limits anew.
	spent      totals
	unreported int64
	elapsed    time.Duration
}

func (c *call) stepName(kind string, n any) string { return fmt.Sprint(c.step, "/", kind, ":", n) }

func (c *call) readHistory(ctx context.Context) (h history, _ error) {
	for entry, err := range c.api.Journal(ctx, c.id) {
		if err != nil {
			return h, err
		}
		switch {
		case entry.Kind == "action":
			if strings.Contains(entry.Branch, c.stepName("run", "")) && !slices.Contains(h.actionIDs, entry.ID) {
				h.actionIDs = append(h.actionIDs, entry.ID)
			}
		case strings.HasPrefix(entry.Name, c.stepName("start", "")):
			var start startRecord
			_ = json.Unmarshal(entry.Result, &start) // One that was erased names no session, and a new one is begun.
			h.starts, h.sessionID = append(h.starts, entry.Branch), start.SessionID
		case strings.HasPrefix(entry.Name, c.stepName("turn", "")) && entry.CallID == c.id:
			var turn turnRecord
			if err := json.Unmarshal(entry.Result, &turn); err != nil {
				return h, fmt.Errorf("the step %s cannot be read: %w", entry.Name, err)
			}
			h.spent.add(turn.totals)
			h.unreported += turn.Unreported
			h.elapsed = max(h.elapsed, time.Duration(turn.ElapsedMS)*time.Millisecond)
		}
	}
	return h, nil
}

// catchUp returns the actions of earlier runs, once it is known of each whether it happened. It accounts
// for them, since a coding agent that goes on will not ask for them again, and new ones would be held.
func (c *call) catchUp(ctx context.Context, h history) (actions []client.ActionState, _ error) {
	for i, branch := range h.starts {
		name := c.stepName("run", i+1)
		if err := c.writeStep(ctx, "step", name, branch, "interrupted"); err != nil {
			return nil, err
		}
		if _, err := c.api.ReadStep(ctx, c.id, name, 0); err != nil {
			return nil, err
		}
	}
	for _, id := range h.actionIDs {
		action, err := c.awaitOutcome(ctx, id)
		if err != nil {
			return nil, err
		}
		actions = append(actions, action)
	}
	return actions, nil
}

func (c *call) awaitOutcome(ctx context.Context, id string) (action client.ActionState, err error) {
	err = c.untilDecided(ctx, func(ctx context.Context, wait bool) (bool, error) {
		path := client.Path("/v1/actions/%s", id)
		if wait {
			// Nothing ends this wait when a running action comes to be in doubt, so it is short.
			path += "?wait=2s"
		}
		action, err = client.Do[client.ActionState](ctx, c.api, http.MethodGet, path, nil)
		if err == nil && action.Status == "in_doubt" && !action.Gateway {
			return false, c.awaitDoubt(ctx, action)
		}
		return err == nil && action.Status != "begun" && action.Status != "in_doubt", err
	})
	return action, err
}

// awaitDoubt makes the call wait, with its timeout standing still, as a begin does that meets a doubt.
func (c *call) awaitDoubt(ctx context.Context, action client.ActionState) error {
	leave, err := c.api.Begin(ctx, action.ID, client.Start{ActionHash: action.ActionHash, CallID: c.id, Attempt: c.place.Attempt})
	if err != nil {
		// A refusal is what is expected. Any other error shows again at the next request.
		return context.Cause(ctx)
	}
	// A person has just found that it did not happen.
	return c.report(ctx, leave, notActed("it was not run again"))
}

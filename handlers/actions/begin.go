package actions

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
)

// Leave is the answer to a begin: the agent may now run the tool, once.
type Leave struct {
	ActionID       string `json:"action_id"`
	Status         string `json:"status" enum:"begun"`
	Try            int    `json:"try" doc:"Give it with the outcome."`
	IdempotencyKey string `json:"idempotency_key" doc:"For the tool's provider. It is the same on every try."`
}

func checkActionID(id string) error {
	if uuid.Validate(id) != nil {
		return action.Unknown()
	}
	return nil
}

func actingAgent(by command.Caller, id string) (string, error) {
	agent, isAgent := by.Actor.Agent()
	if !isAgent {
		return "", fault.Forbidden.New("only the agent that asked for an action can begin it or report on it")
	}
	return agent, checkActionID(id)
}

// Begin gives an agent leave to run an action. While a doubt stands in the way, it tries again for up to that long.
func (s *Service) Begin(ctx context.Context, by command.Caller, id string, start action.Start, wait time.Duration) (Leave, error) {
	agent, err := actingAgent(by, id)
	if err != nil {
		return Leave{}, err
	}
	if start.CallID != "" {
		if err := call.CheckID("call_id", start.CallID); err != nil {
			return Leave{}, err
		}
	}
	state, err := s.State(ctx, id)
	if err != nil {
		return Leave{}, err
	}
	start.CallID = cmp.Or(start.CallID, state.CallID)
	topic := s.topicOf(start.CallID, id)
	if wait > 0 {
		givenUp, err := s.givenUp(ctx, id, start)
		if err != nil {
			return Leave{}, err
		}
		if len(givenUp) > 0 {
			topic = s.topicOf("", givenUp[len(givenUp)-1])
		}
	}
	return directory.WhileRefused(ctx, s.Directory, by.Within(id), fault.InDoubt, topic, wait,
		func(by command.Caller) (Leave, error) {
			state, err := s.begin(ctx, by, agent, id, start)
			if err == nil {
				err = s.exposeToServer(ctx, by, agent, state.Action, start.CallID)
			}
			return Leave{id, string(action.StatusBegun), state.Try, state.IdempotencyKey}, err
		})
}

// begin first appends the fence to the call's stream, and only then the begin to the action's.
func (s *Service) begin(ctx context.Context, by command.Caller, agent, id string, start action.Start) (action.Action, error) {
	before, err := s.alignAction(ctx, id)
	if err != nil {
		return before, err
	}
	tree, err := s.treeOf(ctx, start.CallID)
	if err != nil {
		return before, err
	}
	var fenced bool
	scope := tree.Scope(agent, start.CallID)
	switch {
	case start.CallID != "":
		fenced, err = s.fence(ctx, by, scope, tree, before, &start)
	case before.Status == action.StatusAllowed || before.Status == action.StatusFailed:
		err = s.checkGivenUp(ctx, by.Principal, id, start)
	}
	if err != nil {
		return before, err
	}
	var (
		claimant action.Claimant
		// refusal is one that is stored, such as a new policy's.
		refusal error
		paying  checkout
	)
	result, err := s.submitPaying(ctx, id, &paying, actionCommand{
		By: by, Repeats: command.DecisionKnows,
		Gather: func(ctx context.Context, tx *actionTransaction) (err error) {
			claimant, err = s.claimant(ctx, by, scope, tx.State)
			return err
		},
		Decide: func(state action.Action, now time.Time) ([]event.Fact, error) {
			facts, err := state.Begin(claimant, start, now)
			if begins := len(facts) > 0 && action.Refusal(facts) == nil; begins && start.CallID != "" && (!fenced || state.Try != before.Try) {
				return nil, fault.Unavailable.New("the action %s changed while it was being begun; try again", id)
			}
			facts, paying.due = state.WithinBudgets(facts, claimant.Review, guard.AtBegin, paying.Bill)
			refusal = action.Refusal(facts)
			return facts, err
		},
	})(ctx)
	if errors.Is(err, fault.InDoubt) {
		if err := s.escalate(ctx, id); err != nil {
			return before, err
		}
	}
	if err != nil || refusal == nil {
		return result.State, err
	}
	if err := s.follow(ctx, start.CallID, id); err != nil {
		return result.State, err
	}
	return result.State, refusal
}

// fence notes in a call that its attempt is about to begin an action, unless the request
// is a repeat or will be refused. It gives the request that attempt.
func (s *Service) fence(
	ctx context.Context, by command.Caller, scope budget.Scope, tree call.Tree, state action.Action, start *action.Start,
) (fenced bool, err error) {
	c := tree.Call(start.CallID)
	start.Attempt = c.AttemptFor(state.ID, start.Attempt)
	claimant, err := s.claimant(ctx, by, scope, state)
	if err != nil {
		return false, err
	}
	facts, refusal := state.Begin(claimant, *start, s.Node.Now())
	switch {
	case refusal != nil && !errors.Is(refusal, fault.InDoubt):
		return false, refusal
	case start.CallID != state.CallID && !c.Knows(state.ID):
		return false, fault.InvalidField.At("call_id", "that call has not asked for the action; authorize it there first")
	case refusal != nil:
		if err := s.follow(ctx, c.ID, state.ID); err != nil {
			return false, err
		}
		if err := s.awaitDoubt(ctx, by.Principal, c.ID, start.Attempt, state.ID); err != nil {
			return false, err
		}
		return false, refusal
	}
	if err := tree.Fence(by.Principal, c.ID, start.Attempt); err != nil || len(facts) == 0 || action.Refusal(facts) != nil {
		return false, err
	}
	if err := s.checkObstacles(ctx, by.Principal, c, start.Attempt, state.ID); err != nil {
		return false, err
	}
	if err := s.checkGivenUp(ctx, by.Principal, state.ID, *start); err != nil {
		return false, err
	}
	err = s.Calls.BeginAction(ctx, by.Principal, c.ID, state.ID, start.Attempt, state.Try+1)
	return err == nil, err
}

// checkObstacles refuses a begin while another action of the call, with the same hash or resource, is in doubt.
func (s *Service) checkObstacles(ctx context.Context, by access.Principal, c call.Call, attempt int, id string) error {
	for doubtful := c.Unfinished(); ; doubtful = nil {
		if obstacle := c.Obstacle(id); obstacle != "" {
			doubtful = append(doubtful, obstacle)
		}
		if len(doubtful) == 0 {
			return nil
		}
		if err := s.catchUpOn(ctx, c.ID, doubtful); err != nil {
			return err
		}
		tree, err := s.Calls.Tree(ctx, c.ID)
		if err != nil {
			return err
		}
		c = tree.Call(c.ID)
		if obstacle := c.Obstacle(id); slices.Contains(doubtful, obstacle) {
			if err := s.awaitDoubt(ctx, by, c.ID, attempt, obstacle); err != nil {
				return err
			}
			return errDoubtOf(obstacle)
		}
	}
}

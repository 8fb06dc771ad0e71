package actions

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/handlers/command"
)

// authorizeKnown is Authorize for a request that may have been made before. It appends to the stream
// of its once, then to its call's, then to the action's. It may stop after any of those and run again.
func (s *Service) authorizeKnown(ctx context.Context, r *request) (Authorization, error) {
	own, err := s.recall(ctx, r)
	if err != nil {
		return Authorization{}, err
	}
	// A repeat is answered even if the request could no longer be made, so a refusal does not end it here.
	decided, refusal := s.judge(ctx, r)
	if decided.Decision == guard.Deny {
		// It is recorded even if the agent hangs up.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), command.CommitTimeout)
		defer cancel()
	}
	if r.CallID != "" {
		// A read is not begun, so one that a budget counts is spent as soon as it is allowed.
		countedRead := len(r.claims) > 0 && !decided.Mutates()
		decided.Reports = decided.Reports || r.tree.Call(r.CallID).Journaled() && !countedRead
		if refusal == nil {
			refusal = r.checkCall()
		}
	}
	use := r.use(decided, own)
	placed := call.Placement{ID: r.id, Repeat: own.Exists()}
	entered := r.CallID != "" && (use.Mutates || use.Status == action.StatusWaiting || len(r.claims) > 0)
	if entered {
		placed, err = r.tree.Use(r.by.Principal, r.CallID, use, s.Node.Now())
		if err != nil && !own.Exists() {
			if refusal != nil {
				return Authorization{}, refusal
			}
			return Authorization{}, err
		}
	}
	if refusal == nil && (entered || r.Once != "") {
		placed, err = s.place(ctx, r, use, placed, entered)
		if err != nil {
			return Authorization{}, err
		}
	}
	answer, err := s.answerPlaced(ctx, r, placed, decided, refusal)
	if err != nil || refusal != nil || !entered || answer.Status != action.StatusSucceeded || answer.Raised != nil {
		return answer, err
	}
	// The call may have heard of the success only after the request was placed.
	_, err = s.Calls.Place(ctx, r.by, r.CallID, nil, func(tree call.Tree, now time.Time) (call.Placement, error) {
		return tree.Deliver(r.by.Principal, r.CallID, use.Ask, placed, now), nil
	})
	return answer, err
}

// recall returns the action that a request's key has opened already, which may be zero.
func (s *Service) recall(ctx context.Context, r *request) (action.Action, error) {
	if r.by.Key == "" {
		return action.Action{}, nil
	}
	return s.State(ctx, r.id)
}

// use is the request as a journal sees it. own is the action that its key has opened already, if any.
func (r *request) use(decided guard.Decided, own action.Action) call.Use {
	if !own.Exists() {
		own = action.Action{Status: action.Opening(decided), Terms: decided.Terms, Mutates: decided.Mutates() || r.query.Mutates()}
	}
	use := call.Use{ActionID: r.id, ActionHash: r.query.ActionHash, Status: own.Standing(), Mutates: own.Mutates, Ask: call.Ask{
		Place: r.Place, Kind: call.KindAction, Key: r.by.Key, Digest: r.query.ActionHash, Starts: own.Mutates && !own.Status.Barred(),
		Name: r.query.Action.Name(), Resource: r.query.Action.ResourceName(), Request: decided.Action.Parameters,
	}}
	if r.Once != "" {
		// Equal parameters under another name are another deed.
		sum := sha256.Sum256([]byte(use.Digest + r.Once))
		use.Digest = hex.EncodeToString(sum[:])
	}
	return use
}

// place works out which action a request is, where likely is what its call's journal made of it a moment ago.
func (s *Service) place(
	ctx context.Context, r *request, use call.Use, likely call.Placement, entered bool,
) (placed call.Placement, err error) {
	placed = likely
	if r.Once != "" && use.Mutates && !likely.Repeat {
		use, err = s.meetOnce(ctx, r, use, cmp.Or(likely.ID, r.id), likely.Taken())
		if err != nil {
			return placed, err
		}
		placed.ID = cmp.Or(use.Joins, placed.ID)
	}
	if !entered {
		return placed, nil
	}
	if likely.Earlier.Number == 0 {
		if err := s.clearWay(ctx, r.tree.Call(r.CallID), use, likely.ID == ""); err != nil {
			return placed, err
		}
	}
	return s.Calls.Place(ctx, r.by, r.CallID, nil, func(tree call.Tree, now time.Time) (call.Placement, error) {
		placed, err := tree.Use(r.by.Principal, r.CallID, use, now)
		if placed.Taken() && !likely.Taken() {
			// A person has only now chosen an old result, which must get the once first. The request comes again.
			return call.Placement{}, err
		}
		return placed, err
	})
}

// clearWay withdraws the earlier action that a new one stands in for. Before a request is held, it has the call catch up on those that hold it.
func (s *Service) clearWay(ctx context.Context, c call.Call, use call.Use, held bool) error {
	if id := c.Superseded(use.Ask); id != "" && id != use.Joins && use.Starts {
		if err := s.vacate(ctx, action.Holder{ActionID: id, AgentID: c.AgentID}); err != nil {
			return err
		}
		if _, err := s.catchUp(ctx, c.ID, id); err != nil {
			return err
		}
	}
	if !held {
		return nil
	}
	return s.CatchUpOnEffects(ctx, c)
}

func (s *Service) vacate(ctx context.Context, holder action.Holder) error {
	result, err := s.Decisions.Execute(ctx, holder.ActionID, actionCommand{
		By:     command.System,
		Decide: func(state action.Action, _ time.Time) ([]event.Fact, error) { return state.Vacate(holder), nil },
	})
	s.release(ctx, result.State)
	return err
}

// answerPlaced opens the action that a request turned out to be. refusal is why it could not be a new one.
func (s *Service) answerPlaced(ctx context.Context, r *request, placed call.Placement, decided guard.Decided, refusal error) (Authorization, error) {
	id := cmp.Or(placed.ID, r.id)
	if refusal != nil && !placed.Repeat {
		id = r.id
	}
	known := id != r.id || placed.Repeat
	if known {
		if _, err := s.alignAction(ctx, id); err != nil {
			return Authorization{}, err
		}
	}
	opened, err := s.open(ctx, r, id, refusal == nil, func(context.Context) (guard.Decided, error) { return decided, refusal })(ctx)
	if err != nil {
		return Authorization{}, err
	}
	if err := s.showShared(ctx, r, opened.State); err != nil {
		return Authorization{}, err
	}
	// A repeat that could no longer be made is answered, and changes nothing in its call.
	concernsCall := refusal == nil && r.CallID != "" && (known || opened.State.Status == action.StatusWaiting)
	if !concernsCall {
		return r.answer(opened.State, 0, s.Node.Now())
	}
	if placed.Earlier.Number != 0 && !placed.Earlier.Journaled {
		if err := s.adoptOutcome(ctx, r.CallID, placed.Earlier); err != nil {
			return Authorization{}, err
		}
	}
	state, err := s.catchUp(ctx, r.CallID, id)
	if err != nil {
		return Authorization{}, err
	}
	answer, err := r.answer(state, placed.Earlier.Raised, s.Node.Now())
	if err == nil && answer.undecided() && state.Status == action.StatusInDoubt {
		err = s.awaitDoubt(ctx, r.by.Principal, r.CallID, r.Attempt, id)
	}
	return answer, err
}

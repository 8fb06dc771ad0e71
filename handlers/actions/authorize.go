package actions

import (
	"cmp"
	"context"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
)

// Proposal asks whether an agent may act, from some place in a call if it cites one.
type Proposal struct {
	guard.Proposal
	call.Place
	Signature mesh.Signature `json:"-"`
}

// Authorization is the answer to an agent that asks before it acts.
type Authorization struct {
	DecisionID string `json:"decision_id"`
	ActionID   string `json:"action_id" doc:"The same id, for the routes of actions."`
	guard.Verdict
	ActionHash string         `json:"action_hash" doc:"Of the action as it was first asked for."`
	Trust      trust.Level    `json:"trust" doc:"What policy saw."`
	LoweredBy  trust.Source   `json:"trust_lowered_by,omitzero" doc:"What brought it down to that."`
	Risk       guard.Risk     `json:"risk" enum:"low,medium,high,critical,unknown"`
	Mutates    bool           `json:"mutates_state" doc:"By the catalogue or by the agent's word."`
	Approval   ApprovalNeeded `json:"approval,omitzero"`

	Status      action.Status     `json:"status" enum:"waiting,allowed,begun,succeeded,failed,in_doubt,unreported,denied,rejected,expired,withdrawn" doc:"Where the action stands now."`
	Detail      string            `json:"detail,omitzero" doc:"Why it was rejected or withdrawn."`
	Differs     bool              `json:"parameters_differ,omitzero" doc:"This is an earlier action, which was asked for in other words."`
	Instead     *guard.Action     `json:"action,omitzero" nullable:"false" doc:"What may run, if that is not what was asked for."`
	CurrentHash string            `json:"current_hash,omitzero" doc:"The hash of that, to begin with."`
	Result      codec.Raw         `json:"result,omitzero" doc:"Once it has succeeded."`
	Raised      *function.Failure `json:"raised,omitzero" nullable:"false" doc:"The error that an earlier run got here from the tool, and went on from."`
	Erased      bool              `json:"erased,omitzero" doc:"Placeholders stand for some of its payloads, which may be its result."`
	Repeatable  bool              `json:"repeatable,omitzero" doc:"It is in doubt, and can be begun again because it is idempotent."`
}

// ApprovalNeeded names the approval that a decision has opened.
type ApprovalNeeded struct {
	ID        string    `json:"id"`
	ExpiresAt time.Time `json:"expires_at"`
}

// undecided reports whether the agent can do nothing until a person, or another run, does something.
func (z Authorization) undecided() bool {
	return z.Raised == nil && (z.Status == action.StatusWaiting || z.Status == action.StatusBegun || z.Status == action.StatusInDoubt && !z.Repeatable)
}

// request is a proposal that is well formed.
type request struct {
	Proposal
	by    command.Caller
	agent string
	query guard.Query
	// id is the one that its action has if it is new, and content what a repeat of its key must match.
	id      string
	content any
	maxTTL  time.Duration
	// label is its trust, once it has been judged.
	label trust.Label
	// tree is that of the call which it cites, and zero if it cites none.
	tree call.Tree
	// claims are what it asks of the budgets, once it has been judged.
	claims   []budget.Claim
	checkout checkout
	// backupAt is set if it is made for mail from before a restore, and is the time of that backup.
	backupAt time.Time
}

// scope is where the request spends.
func (r *request) scope() budget.Scope { return r.tree.Scope(r.agent, r.CallID) }

// checkCall refuses a request that cites a call which its agent is not working on.
func (r *request) checkCall() error {
	if r.CallID == "" {
		return nil
	}
	return r.tree.Fence(r.by.Principal, r.CallID, r.Attempt)
}

// newRequest reads the tree too, so that no request is judged without its tree's budgets.
func (s *Service) newRequest(ctx context.Context, by command.Caller, proposal Proposal) (r *request, err error) {
	agent, isAgent := by.Actor.Agent()
	if !isAgent {
		return nil, fault.Forbidden.New("only an agent can ask to act; use the token that it got when it registered")
	}
	r = &request{Proposal: proposal, by: by.Within(proposal.CallID), agent: agent}
	r.query, err = r.Query(agent)
	if err != nil {
		return nil, err
	}
	r.maxTTL, err = event.ParseSpan("ttl", r.TTL, guard.MaxTTL, time.Millisecond, guard.MaxTTL)
	if err != nil {
		return nil, err
	}
	if r.CallID != "" {
		if err := call.CheckID("call_id", r.CallID); err != nil {
			return nil, err
		}
	}
	if r.id, err = s.IDFor(ctx, r.by); err != nil {
		return nil, err
	}
	r.content = command.Named("authorize", r.query.ActionHash, r.Trust, r.Setting)
	if r.Terms().Reports {
		r.content = command.Named("authorize", r.query.ActionHash, r.Trust, r.Setting, r.Terms())
	}
	if err := r.Check(); err != nil {
		return nil, err
	}
	r.tree, err = s.treeOf(ctx, r.CallID)
	return r, err
}

// IDFor returns the id of the action that a request opens.
func (s *Service) IDFor(ctx context.Context, by command.Caller) (string, error) {
	return s.Decisions.OpenedBy(ctx, by)
}

// Authorize decides whether an agent may act, and records the answer. A request that a call's
// journal or a once knows gets the action that it had before, held to the policy in force.
func (s *Service) Authorize(ctx context.Context, by command.Caller, proposal Proposal) command.Pending[Authorization] {
	r, err := s.newRequest(ctx, by, proposal)
	if err != nil {
		return command.Refused[Authorization](err)
	}
	if r.CallID != "" || r.Once != "" {
		answer, err := s.authorizeKnown(ctx, r)
		if err != nil {
			return command.Refused[Authorization](err)
		}
		return command.Done(answer, s.exposeIfAllowed(ctx, r, answer))
	}
	opened := s.open(ctx, r, r.id, false, func(ctx context.Context) (guard.Decided, error) { return s.judge(ctx, r) })
	return command.Then(opened, func(ctx context.Context, result command.Outcome[action.Action]) (Authorization, error) {
		answer, err := r.answer(result.State, 0, s.Node.Now())
		if err != nil {
			return answer, err
		}
		return answer, s.exposeIfAllowed(ctx, r, answer)
	})
}

// AwaitAuthorization is Authorize, asked again for up to that long while the request is held or its action is undecided.
func (s *Service) AwaitAuthorization(ctx context.Context, by command.Caller, proposal Proposal, wait time.Duration) (Authorization, error) {
	if wait > 0 && by.Key == "" {
		by.Key = command.NewID()
	}
	giveUp := time.Now().Add(wait)
	for {
		answer, err := directory.WhileRefused(ctx, s.Directory, by, fault.Held, s.topicOf(proposal.CallID, ""), time.Until(giveUp),
			func(by command.Caller) (Authorization, error) { return s.Authorize(ctx, by, proposal)(ctx) })
		if err != nil || wait == 0 || !answer.undecided() {
			return answer, err
		}
		state, err := s.awaitAction(ctx, by, answer.ActionID, time.Until(giveUp), func(now action.Status) bool { return now != answer.Status })
		if err != nil || state.Status == answer.Status {
			return answer, err
		}
	}
}

func (r *request) answer(state action.Action, raisedTry int, now time.Time) (Authorization, error) {
	if err := checkNotErased(state); err != nil {
		return Authorization{}, err
	}
	state = state.ShownTo(r.by.Principal)
	z := Authorization{
		Erased:     state.Erased,
		DecisionID: state.ID, ActionID: state.ID, Verdict: state.Verdict, ActionHash: state.First.ActionHash, Trust: state.Trust,
		LoweredBy: state.LoweredBy, Risk: state.First.Assessment.Risk, Mutates: state.Mutates, Approval: ApprovalNeeded{state.ApprovalID, state.Approval.ExpiresAt},
		Status: state.Status, Differs: state.First.ActionHash != r.query.ActionHash, Result: state.Result,
		Repeatable: state.Status == action.StatusInDoubt && state.Repeatable(now),
	}
	if state.Status == action.StatusRejected || state.Status == action.StatusWithdrawn {
		z.Detail = state.Reason
	}
	z.Redact = state.First.Redact
	switch {
	case state.First.ActionHash == erasure.Placeholder:
		z.Differs = false // Nobody can tell, and nothing may run in its place.
	case z.Differs && state.ActionHash != r.query.ActionHash:
		z.Instead, z.CurrentHash = new(z.Redact.ForTool(state.Action)), state.RunsAs()
	case state.RunsAs() != r.query.ActionHash:
		z.Instead, z.CurrentHash = new(state.Runs(r.query.Action)), state.RunsAs()
	}
	if raisedTry > 0 && raisedTry <= state.Try {
		z.Raised = state.History[raisedTry-1].Error
	}
	// An agent takes such an answer as leave to go on, and not every agent begins before it acts.
	if mayRun := z.Status == action.StatusAllowed || z.Status == action.StatusFailed || z.Repeatable; mayRun && state.Held {
		return Authorization{}, state.CheckHold()
	}
	return z, nil
}

// open stores the decision on an action that is new, and asks policy again about one that is not.
// With joins, the action becomes the asker's too.
func (s *Service) open(
	ctx context.Context, r *request, id string, joins bool, judge func(context.Context) (guard.Decided, error),
) command.Pending[command.Outcome[action.Action]] {
	var (
		isNew   bool
		decided guard.Decided
		review  action.Review
	)
	return s.submitPaying(ctx, id, &r.checkout, actionCommand{
		By: r.by, Request: r.content, Cause: event.Cause{ID: r.CausationID},
		Opens: id == r.id, Repeats: command.DecisionKnows,
		Gather: func(ctx context.Context, tx *actionTransaction) (err error) {
			r.checkout.due = nil
			isNew = tx.State.Status == "" && tx.State.Approval.Status == ""
			if !isNew {
				review, err = s.review(ctx, r.by, r.scope(), r.asJudged(tx.State))
				return err
			}
			decided, err = judge(ctx)
			decided.Verdict = budget.Escalate(decided.Verdict, r.checkout.Overruns)
			if err == nil {
				r.backupAt, err = s.backupOfMail(ctx, r, decided)
			}
			if err != nil || decided.Decision != guard.RequireApproval {
				return err
			}
			if err := s.checkOverruns(ctx, r.scope(), r.checkout.Overruns); err != nil {
				return err
			}
			return s.checkBacklog(ctx, r.agent)
		},
		Decide: func(state action.Action, now time.Time) ([]event.Fact, error) {
			if !isNew {
				return r.reopen(state, id, joins, review)
			}
			decided.DecisionID = id
			facts := r.record(state, decided, now.Add(min(cmp.Or(decided.TTL, s.ApprovalTTL), r.maxTTL)))
			return r.afterRestore(id, facts), nil
		},
	})
}

// record returns the facts that open an action. An agent may act on an allow at once, so that is stored only when it is paid for.
func (r *request) record(state action.Action, decided guard.Decided, approvalEnds time.Time) []event.Fact {
	facts := approval.RecordOver(decided, r.checkout.Overruns, approvalEnds)
	if decided.Decision != guard.Allow {
		return facts
	}
	billed, due := state.Cover(decided.DecisionID, r.claims, r.checkout.Paid)
	if len(due) > 0 {
		r.checkout.due = due
		return nil
	}
	return append(facts, billed...)
}

// repeats reports whether the request is the one that opened an action. Of an erased one only the name is left to compare.
func (r *request) repeats(state action.Action, digest string) bool {
	if state.Request == erasure.Placeholder {
		return state.First.Action.Name() == r.query.Action.Name()
	}
	return state.Request == "" || state.Request == digest
}

// checkNotErased refuses an answer that an agent could take as leave to act, since nobody knows any more what was allowed.
func checkNotErased(state action.Action) error {
	if state.Erased && (state.Status.Ahead() || state.Status == action.StatusUnreported) {
		return fault.Erased.New("the action %s was asked for before and has been erased, so it cannot run; it may have run then", state.ID)
	}
	return nil
}

func (r *request) reopen(state action.Action, id string, joins bool, review action.Review) (facts []event.Fact, err error) {
	digest, _ := r.by.Digest(r.content) // It was submitted with this digest.
	switch {
	case !state.Exists():
		return nil, fault.OnceTaken.At("once", "another request for the same deed has replaced this one")
	case id == r.id && !r.repeats(state, digest):
		return nil, r.by.KeyConflict()
	case checkNotErased(state) != nil:
		return nil, checkNotErased(state)
	case joins:
		facts = state.Join(r.agent, r.CallID)
	case !state.AskedBy(r.agent):
		return nil, action.Unknown()
	}
	return append(facts, state.Reconsider(review)...), nil
}

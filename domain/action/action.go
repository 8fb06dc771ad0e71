package action

import (
	"cmp"
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trust"
)

// Status is where an action stands.
type Status string

// The statuses.
const (
	StatusWaiting    Status = "waiting"
	StatusAllowed    Status = "allowed"
	StatusBegun      Status = "begun"
	StatusSucceeded  Status = "succeeded"
	StatusFailed     Status = "failed"
	StatusInDoubt    Status = "in_doubt"
	StatusUnreported Status = "unreported"
	StatusDenied     Status = "denied"
	StatusRejected   Status = "rejected"
	StatusExpired    Status = "expired"
	StatusWithdrawn  Status = "withdrawn"
)

// MayHaveActed reports whether something may have changed in the world.
func (s Status) MayHaveActed() bool {
	return s == StatusBegun || s == StatusSucceeded || s == StatusInDoubt || s == StatusUnreported
}

// Ahead reports whether the action has not happened, and still can.
func (s Status) Ahead() bool { return s == StatusWaiting || s == StatusAllowed || s == StatusFailed }

// Barred reports whether the action has not happened, and never will.
func (s Status) Barred() bool {
	return s == StatusDenied || s == StatusRejected || s == StatusExpired || s == StatusWithdrawn
}

// Patience is how long Parley waits, by default, for what should follow at once: the begin of
// an allowed action, an outcome outside a call, or the next try of an idempotent tool.
const Patience = 5 * time.Minute

// Action is one use of a tool and what became of it.
type Action struct {
	ID         string       `json:"id"`
	Status     Status       `json:"status" enum:"waiting,allowed,begun,succeeded,failed,in_doubt,unreported,denied,rejected,expired,withdrawn"`
	AgentID    string       `json:"agent_id" doc:"The agent that ran it, or until then the one that asked last."`
	CallID     string       `json:"call_id,omitzero" doc:"That agent's call."`
	Action     guard.Action `json:"action" doc:"What may run: after an edit, the edited action."`
	ActionHash string       `json:"action_hash"`
	guard.Terms
	Gateway        bool         `json:"gateway,omitzero" doc:"Parley runs the tool itself, so its agent can neither begin it nor report on it."`
	Mutates        bool         `json:"mutates_state" doc:"By the catalogue or by the agent's word."`
	Trust          trust.Level  `json:"trust,omitzero"`
	LoweredBy      trust.Source `json:"trust_lowered_by,omitzero"`
	Reason         string       `json:"reason,omitzero" doc:"What policy or the approver said, or why it was withdrawn."`
	ApprovalID     string       `json:"approval_id,omitzero"`
	ApproverGroups []string     `json:"approver_groups,omitzero" doc:"Whoever approves or resolves it must be in all of them."`
	DecidedAt      time.Time    `json:"decided_at"`

	Try            int               `json:"try" doc:"How often it has been begun."`
	IdempotencyKey string            `json:"idempotency_key,omitzero" doc:"For the tool's provider. It is the same on every try."`
	Result         codec.Raw         `json:"result,omitzero"`
	Error          *function.Failure `json:"error,omitzero" nullable:"false" doc:"Of the last try."`
	Escalated      bool              `json:"escalated,omitzero" doc:"It is in doubt, and people have been told."`
	Erased         bool              `json:"erased,omitzero" doc:"Some of its payloads were erased, and placeholders stand for them."`
	LapsesAt       time.Time         `json:"lapses_at,omitzero" doc:"When people are told, unless an outcome or another try comes first."`
	History        []Try             `json:"history,omitzero"`
	Times          int               `json:"times,omitzero" doc:"How often it happened. It is over 1 only if a person was wrong to say that a try had not."`
	Others         []string          `json:"other_agents,omitzero" doc:"The others that have asked for it."`

	Held    bool   `json:"held,omitzero" doc:"It may have run before the mesh was restored, and cannot be begun until an admin releases it."`
	Warning string `json:"warning,omitzero" doc:"Says that it may have run already. It stays after a release."`

	// Approval is all that the stream of a question holds.
	Approval approval.Approval `json:"-"`
	// First is the decision that opened the stream, and Verdict what policy said last.
	First   guard.Decided `json:"-"`
	Verdict guard.Verdict `json:"-"`
	// Request is the digest of the request that opened the stream, if it had an idempotency key.
	Request string `json:"-"`
	// Tab has what budgets have paid for it.
	Tab budget.Tab `json:"-"`

	// granted has the groups that its approver was held to, and editGroups those that the last edit needed.
	granted, editGroups []string
	spent               ticket
	// askers has those that have asked for it while it was ahead, and may still be waiting.
	askers []asker

	needsRecount bool
	// unwarned says that its approval was pending at a restore, and has not been asked for since.
	unwarned bool
}

type asker struct{ agent, call string }

// Try is one run of the tool.
type Try struct {
	Number     int               `json:"try"`
	AgentID    string            `json:"agent_id"`
	CallID     string            `json:"call_id,omitzero"`
	Attempt    int               `json:"attempt,omitzero"`
	BegunAt    time.Time         `json:"begun_at"`
	EndedAt    time.Time         `json:"ended_at,omitzero"`
	Outcome    Status            `json:"outcome,omitzero" enum:"succeeded,failed,in_doubt" doc:"What the tool said, if it said anything."`
	Error      *function.Failure `json:"error,omitzero" nullable:"false"`
	Resolution *Finding          `json:"resolution,omitzero" nullable:"false"`
}

// Finding is what a person found out about a try.
type Finding struct {
	Happened bool        `json:"happened"`
	By       event.Actor `json:"by"`
	At       time.Time   `json:"at"`
	Comment  string      `json:"comment,omitzero"`
}

func (t Try) happened() bool {
	return t.Outcome == StatusSucceeded || t.Resolution != nil && t.Resolution.Happened
}

func (t Try) unsettled() bool {
	return t.Resolution == nil && t.Outcome != StatusSucceeded && t.Outcome != StatusFailed
}

// Weight is roughly the memory that the state holds.
func (a Action) Weight() int {
	weight := a.Approval.Weight() + len(a.Action.Parameters) + len(a.Result)
	for _, try := range a.History {
		weight += try.Error.Size()
	}
	return weight
}

// Exists reports whether the stream is that of a tool's use, and not of a question, a call or a message.
func (a Action) Exists() bool { return a.ID != "" }

// AskedBy reports whether the agent is one of those that have asked for the action.
func (a Action) AskedBy(agent string) bool {
	return a.Exists() && (agent == a.AgentID || slices.Contains(a.Others, agent))
}

// VisibleTo reports whether the action exists and the caller may read it.
func (a Action) VisibleTo(by access.Principal) bool {
	agent, isAgent := by.Actor.Agent()
	return isAgent && a.AskedBy(agent) || a.Exists() && by.Can(access.ReadApprovals)
}

// ShownTo leaves out what a server has said, for an agent. That reaches one only through the gateway, which blanks it and lowers the agent's trust.
func (a Action) ShownTo(reader access.Principal) Action {
	if _, isAgent := reader.Actor.Agent(); !isAgent || !a.Gateway {
		return a
	}
	a.Result, a.Error, a.History = nil, nil, slices.Clone(a.History)
	for i := range a.History {
		a.History[i].Error = nil
	}
	return a
}

// Unknown is the refusal for an id that names no action which the caller may know of.
func Unknown() error { return fault.NotFound.At("id", "there is no such action") }

// LastTry is the zero Try if the action was never begun.
func (a Action) LastTry() Try {
	if a.Try == 0 {
		return Try{}
	}
	return a.History[a.Try-1]
}

// Standing is the status that a call goes by. An agent that has not promised to begin may act as soon as policy allows it.
func (a Action) Standing() Status {
	if a.Status == StatusAllowed && a.ApprovalID == "" && !a.Reports {
		return StatusUnreported
	}
	return a.Status
}

// At returns the action as it is shown at that time.
func (a Action) At(now time.Time) Action {
	if now.Sub(a.DecidedAt) > Patience {
		a.Status = a.Standing()
	}
	return a
}

func (a Action) about() About {
	return About{a.ID, a.AgentID, a.CallID, approval.SubjectOf(a.Query())}
}

// Query is the action as policy is asked about it again: as it may run, at the trust that it first had.
func (a Action) Query() guard.Query {
	return guard.Query{
		Kind: guard.ToolCall, AgentID: a.AgentID, Action: a.Action, ActionHash: a.ActionHash,
		Trust: a.Trust, LoweredBy: a.LoweredBy, Pin: a.First.Pin, Setting: a.First.Setting,
	}
}

// Evolve applies one event.
func (a Action) Evolve(e event.Event) Action {
	a.Approval = a.Approval.Evolve(e)
	a.Erased = a.Erased || e.Erased
	a = a.afterRestore(e.Fact)
	switch fact := e.Fact.(type) {
	case guard.Decided:
		return a.afterDecision(fact, &e)
	case budget.Billed:
		a.Tab = fact.Tab
		a.needsRecount = a.needsRecount && !fact.Recount
	case Joined:
		return a.joinedBy(fact)
	case Withdrawn:
		a.Status = StatusWithdrawn
		a.Reason = string(fact.Reason)
	case Begun, Succeeded, Failed, Interrupted, InDoubt, Resolved:
		return a.afterTry(&e)
	default:
		if a.Exists() && a.Status != StatusSucceeded {
			return a.afterApproval(&e)
		}
	}
	return a
}

func (a Action) afterDecision(d guard.Decided, e *event.Event) Action {
	switch {
	case d.Kind != guard.ToolCall:
	case d.EditOf != "":
		a.editGroups = d.ApproverGroups
	case d.ReviewOf != "":
		a.Verdict = d.Verdict
		a.Reason = d.Reason
		if d.Decision != guard.Deny {
			break
		}
		// An agent that reports nothing may have acted on the first allow. Asking again does not
		// show that it has not, so only a begin lets the denial replace the status unreported.
		a.Status = a.Standing()
		if a.Status.Ahead() || d.Occasion == guard.AtBegin && a.Status == StatusUnreported {
			a.Status = StatusDenied
		}
	default:
		a = Action{
			ID: d.DecisionID, Status: Opening(d), AgentID: d.AgentID, CallID: d.CallID,
			Action: d.Action, ActionHash: d.ActionHash, Terms: d.Terms, Gateway: d.Pin != "", Mutates: d.Mutates(),
			Trust: d.Trust, LoweredBy: d.LoweredBy, Reason: d.Reason, DecidedAt: e.Recorded, Approval: a.Approval,
			First: d, Verdict: d.Verdict, Request: e.Digest, Erased: e.Erased, Tab: a.Tab, askers: []asker{{d.AgentID, d.CallID}},
		}
	}
	return a
}

// Opening is the status of an action that policy has just decided on.
func Opening(d guard.Decided) Status {
	switch d.Decision {
	case guard.Allow:
		return StatusAllowed
	case guard.RequireApproval:
		return StatusWaiting
	default:
		return StatusDenied
	}
}

func (a Action) afterApproval(e *event.Event) Action {
	switch fact := e.Fact.(type) {
	case approval.Requested:
		a.Status = StatusWaiting
		a.ApprovalID = fact.ApprovalID
		a.ApproverGroups = fact.ApproverGroups
	case approval.Approved:
		a.Status = StatusAllowed
		a.granted = a.ApproverGroups
		if fact.Edited != nil {
			a.Action = *fact.Edited
			a.ActionHash = fact.ActionHash
			a.granted = slices.Concat(a.granted, a.editGroups)
		}
	case approval.Rejected:
		a.Status = StatusRejected
		a.Reason = fact.Comment
	case approval.Expired:
		a.Status = StatusExpired
	case approval.Withdrawn:
		if a.Status != StatusDenied {
			a.Status = StatusWithdrawn
			a.Reason = ""
		}
	case approval.Consumed:
		a.Status = StatusUnreported
		a.spent = ticket{e.Key, fact.TokenID, e.Recorded}
	}
	return a
}

func (a Action) joinedBy(fact Joined) Action {
	const maxAskers = 100
	joiner := asker{fact.AgentID, fact.CallID}
	if !a.Status.Ahead() && a.Status != StatusInDoubt {
		// What has been done stays with whoever did it.
		return a.askedBy(joiner).askedBy(asker{a.AgentID, a.CallID})
	}
	a.askers = slices.DeleteFunc(slices.Clone(a.askers), func(k asker) bool {
		return k == joiner || fact.After != "" && k.call == fact.After
	})
	a.askers = append(a.askers[max(0, len(a.askers)-maxAskers):], joiner)
	return a.askedBy(joiner)
}

func (a Action) askedBy(k asker) Action {
	if k.agent != a.AgentID {
		a.Others = slices.DeleteFunc(slices.Clone(a.Others), func(agent string) bool { return agent == k.agent })
		a.Others = append(a.Others, a.AgentID)
	}
	a.AgentID = k.agent
	a.CallID = k.call
	return a
}

func (a Action) afterTry(e *event.Event) Action {
	a.History = slices.Clone(a.History)
	end := func(number int, outcome Status, failure *function.Failure) {
		try := &a.History[number-1]
		try.Outcome = outcome
		try.Error = failure
		try.EndedAt = cmp.Or(try.EndedAt, e.Recorded)
	}
	switch fact := e.Fact.(type) {
	case Begun:
		a = a.askedBy(asker{fact.AgentID, fact.CallID})
		a.History = append(a.History, Try{
			Number: fact.Try, AgentID: fact.AgentID, CallID: fact.CallID, Attempt: fact.Attempt, BegunAt: e.Recorded,
		})
		a.Status = StatusBegun
		a.Try = fact.Try
		a.IdempotencyKey = fact.IdempotencyKey
		a.LapsesAt = fact.ExpiresAt
		a.Escalated = false
		a.Reports = true
		a.spent = ticket{e.Key, fact.TokenID, e.Recorded}
	case Succeeded:
		end(fact.Try, StatusSucceeded, nil)
		a.needsRecount = a.happenedAfterAll()
		a.Result = fact.Result
	case Failed:
		end(fact.Try, StatusFailed, &fact.Error)
	case Interrupted:
		if fact.Error == nil {
			end(fact.Try, "", nil)
		} else {
			end(fact.Try, StatusInDoubt, fact.Error)
		}
	case InDoubt:
		a.Escalated = true
	case Resolved:
		for i := range a.History {
			if a.History[i].unsettled() {
				a.History[i].Resolution = &Finding{fact.Happened, e.Actor, e.Recorded, fact.Comment}
			}
		}
		a.Result = fact.Result
	}
	return a.withStatusOfTries(e.Recorded)
}

// withStatusOfTries derives the action's status from its tries.
func (a Action) withStatusOfTries(now time.Time) Action {
	a.Error = a.LastTry().Error
	switch {
	case slices.ContainsFunc(a.History, Try.happened):
		a = a.asSucceeded()
	case a.Status != StatusBegun && a.Status != StatusInDoubt, a.LastTry().EndedAt.IsZero():
		return a
	case slices.ContainsFunc(a.History, Try.unsettled):
		a.Status = StatusInDoubt
	default:
		a.Status = StatusFailed
	}
	a.Escalated = a.Escalated && a.Status == StatusInDoubt
	a.LapsesAt = time.Time{}
	if a.Status == StatusInDoubt && !a.Escalated {
		a.LapsesAt = now.Add(Patience)
	}
	return a
}

// asSucceeded is the action once a try has happened.
func (a Action) asSucceeded() Action {
	a.Status = StatusSucceeded
	a.Held = false
	a.Error = nil
	a.Times = 0
	for _, try := range a.History {
		// The provider makes one deed of all the tries of an idempotent tool.
		if try.happened() && (a.Times == 0 || !a.Idempotent) {
			a = a.askedBy(asker{try.AgentID, try.CallID})
			a.Times++
		}
	}
	return a
}

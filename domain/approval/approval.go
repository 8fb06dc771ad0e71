package approval

import (
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trust"
)

// Status is how far an approval has got.
type Status string

// The statuses of an approval.
const (
	StatusPending   Status = "pending"
	StatusApproved  Status = "approved"
	StatusRejected  Status = "rejected"
	StatusExpired   Status = "expired"
	StatusWithdrawn Status = "withdrawn"
	StatusConsumed  Status = "consumed"
)

// Approval is one request and what became of it.
type Approval struct {
	ID             string           `json:"id"`
	Status         Status           `json:"status" enum:"pending,approved,rejected,expired,withdrawn,consumed"`
	AgentID        string           `json:"agent_id" doc:"The agent that asks."`
	CallID         string           `json:"call_id,omitzero"`
	Question       string           `json:"question"`
	Details        codec.Raw        `json:"details,omitzero"`
	Action         *guard.Action    `json:"action,omitzero" nullable:"false" doc:"What may run: after an edit, the edited action. Absent for a question."`
	ActionHash     string           `json:"action_hash,omitzero"`
	OriginalAction *guard.Action    `json:"original_action,omitzero" nullable:"false" doc:"Present after an edit."`
	OriginalHash   string           `json:"original_action_hash,omitzero"`
	Trust          trust.Level      `json:"trust,omitzero"`
	LoweredBy      trust.Source     `json:"trust_lowered_by,omitzero"`
	Mutates        bool             `json:"mutates_state,omitzero" doc:"By the catalogue, which the action may contradict."`
	Risk           guard.Risk       `json:"risk,omitzero"`
	Reason         string           `json:"reason,omitzero" doc:"Why policy asks."`
	ApproverGroups []string         `json:"approver_groups,omitzero" doc:"An approver must be in all of them."`
	OverBudget     []budget.Overrun `json:"over_budget,omitzero" doc:"The budgets that a yes lets it go over."`
	RequestedAt    time.Time        `json:"requested_at"`
	ExpiresAt      time.Time        `json:"expires_at"`
	DecidedBy      event.Actor      `json:"decided_by,omitzero"`
	DecidedAt      time.Time        `json:"decided_at,omitzero"`
	ConsumedAt     time.Time        `json:"consumed_at,omitzero"`
	Answer

	setting guard.Setting
	pin     string
	// redacted says that policy blanks some of its parameters.
	redacted bool
}

// Weight is roughly the memory that the state holds.
func (a Approval) Weight() int {
	weight := len(a.Question) + len(a.Details) + len(a.Comment) + len(a.Response)
	for _, action := range []*guard.Action{a.Action, a.OriginalAction} {
		if action != nil {
			weight += len(action.Parameters)
		}
	}
	return weight
}

// Label is the trust of the work that asked.
func (a Approval) Label() trust.Label { return trust.Label{Trust: a.Trust, LoweredBy: a.LoweredBy} }

// Evolve applies one event.
func (a Approval) Evolve(e event.Event) Approval {
	switch fact := e.Fact.(type) {
	case guard.Decided:
		a.setting, a.pin = fact.Setting, fact.Pin
		a.redacted = a.redacted || fact.Redact.TouchesParameters()
	case Requested:
		a = Approval{
			ID: fact.ApprovalID, Status: StatusPending, AgentID: fact.AgentID, CallID: fact.CallID,
			Question: fact.Question, Details: fact.Details, Action: fact.Action, ActionHash: fact.ActionHash,
			Trust: fact.Trust, LoweredBy: fact.LoweredBy, Mutates: fact.Mutates, Risk: fact.Risk, Reason: fact.Reason,
			ApproverGroups: fact.ApproverGroups, OverBudget: fact.OverBudget, RequestedAt: e.Recorded, ExpiresAt: fact.ExpiresAt,
			setting: a.setting, pin: a.pin, redacted: a.redacted,
		}
	case Approved:
		a.Status = StatusApproved
		a.Answer = fact.Answer
		a.DecidedBy = e.Actor
		a.DecidedAt = e.Recorded
		if !fact.ExpiresAt.IsZero() {
			a.ExpiresAt = fact.ExpiresAt
		}
		if fact.Edited != nil {
			a.OriginalAction = a.Action
			a.OriginalHash = a.ActionHash
			a.Action = fact.Edited
			a.ActionHash = fact.ActionHash
		}
	case Rejected:
		a.Status = StatusRejected
		a.Answer = fact.Answer
		a.DecidedBy = e.Actor
		a.DecidedAt = e.Recorded
	case Expired:
		a.Status = StatusExpired
	case Withdrawn:
		a.Status = StatusWithdrawn
	case Consumed:
		a.Status = StatusConsumed
		a.ConsumedAt = e.Recorded
	}
	return a
}

func (a Approval) parties() Parties {
	p := Parties{ApprovalID: a.ID, AgentID: a.AgentID, CallID: a.CallID}
	if a.Action != nil {
		p.Subject = SubjectOf(guard.Query{Action: *a.Action, ActionHash: a.ActionHash, Trust: a.Trust})
	}
	return p
}

// Live reports whether something may still come of the approval: an answer, or the use of its action.
func (a Approval) Live() bool {
	return a.Status == StatusPending || a.Status == StatusApproved && a.Action != nil
}

// Lapsed reports whether its time ran out while it was live.
func (a Approval) Lapsed(now time.Time) bool {
	return a.Status == StatusExpired || a.Live() && !now.Before(a.ExpiresAt)
}

// ExpiredError is the refusal for one that has lapsed.
func (a Approval) ExpiredError() error {
	return fault.ApprovalExpired.New("the approval %s expired at %s", a.ID, event.FormatTime(a.ExpiresAt))
}

// Expire decides whether its time is up.
func (a Approval) Expire(now time.Time) []event.Fact {
	if !a.Live() || !a.Lapsed(now) {
		return nil
	}
	return []event.Fact{Expired{a.parties()}}
}

// Withdraw ends an approval that nothing waits for any more.
func (a Approval) Withdraw() []event.Fact {
	if !a.Live() {
		return nil
	}
	return []event.Fact{Withdrawn{a.parties()}}
}

// VisibleTo reports whether the approval exists and the caller may read it.
func (a Approval) VisibleTo(by access.Principal) bool {
	return a.Status != "" && (by.Is(a.AgentID) || by.Can(access.ReadApprovals))
}

// Unknown is the refusal for an id that names no approval.
func Unknown() error { return fault.NotFound.At("id", "there is no such approval") }

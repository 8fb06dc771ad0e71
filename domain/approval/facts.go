// Package approval holds the rules for asking a person: a question from a paused
// call, or an action that policy will not allow by itself.
package approval

import (
	"time"

	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trust"
)

// Facts are those of an approval. They go in the stream of its decision, which for a question has nothing else.
var Facts = []event.Fact{Requested{}, Approved{}, Rejected{}, Expired{}, Withdrawn{}, Consumed{}, Tampered{}}

// Parties names an approval, who waits for it, and what it is for.
type Parties struct {
	ApprovalID string `json:"approval_id"`
	AgentID    string `json:"agent_id" doc:"The agent that asks."`
	CallID     string `json:"call_id,omitzero"`
	Subject
}

// Subject names an action without its parameters. A question has only a trust, and that only if it is tainted.
type Subject struct {
	Tool       string      `json:"tool,omitzero"`
	ActionName string      `json:"action_name,omitzero"`
	Resource   string      `json:"resource,omitzero"`
	Trust      trust.Level `json:"trust,omitzero"`
	ActionHash string      `json:"action_hash,omitzero"`
}

// Names lets any fact about an approval give its Parties.
func (p Parties) Names() Parties { return p }

func (p Parties) header(eventType string) event.Envelope {
	return event.Envelope{Type: eventType, Subject: p.ApprovalID}
}

// toRequester is the header of an event that goes to the asking agent's inbox.
func (p Parties) toRequester(eventType string) event.Envelope {
	return event.Envelope{Type: eventType, Subject: p.ApprovalID, Address: event.Unicast(p.AgentID)}
}

// Requested opens an approval. It has an action, or else it is a question.
type Requested struct {
	Parties
	Question       string           `json:"question"`
	Details        codec.Raw        `json:"details,omitzero"`
	Action         *guard.Action    `json:"action,omitzero" nullable:"false"`
	Mutates        bool             `json:"mutates_state,omitzero" doc:"By the catalogue, which the action may contradict."`
	LoweredBy      trust.Source     `json:"trust_lowered_by,omitzero"`
	Risk           guard.Risk       `json:"risk,omitzero"`
	Reason         string           `json:"reason,omitzero"`
	ApproverGroups []string         `json:"approver_groups,omitzero"`
	OverBudget     []budget.Overrun `json:"over_budget,omitzero"`
	ExpiresAt      time.Time        `json:"expires_at"`
}

// Answer is what a person says beside yes or no.
type Answer struct {
	Comment  string    `json:"comment,omitzero" maxLength:"4096"`
	Response codec.Raw `json:"response,omitzero" doc:"Any JSON for the agent, up to 64 KiB."`
}

// Approved is a person's yes. After an edit, its hash is that of the edited action.
type Approved struct {
	Parties
	Answer
	Edited       *guard.Action `json:"edited_action,omitzero" nullable:"false" doc:"What may run in place of what was asked for."`
	OriginalHash string        `json:"original_action_hash,omitzero" doc:"Present after an edit."`
	ExpiresAt    time.Time     `json:"expires_at,omitzero" doc:"Present if policy gives the edited action less time."`
}

// Rejected is a person's no.
type Rejected struct {
	Parties
	Answer
}

// Expired records that nobody answered in time, or that an approved action was not run in time.
type Expired struct{ Parties }

// Withdrawn records that nothing waits for the approval any more, or that policy now denies its action.
type Withdrawn struct{ Parties }

// Consumed records the one use of an approved action.
type Consumed struct {
	Parties
	TokenID string `json:"token_id,omitzero"`
}

// Attempt is what someone tried to do with an approval.
type Attempt string

// The commands that name an action by its hash.
const (
	AttemptConsume Attempt = "consume"
	AttemptApprove Attempt = "approve"
	AttemptReject  Attempt = "reject"
	AttemptEdit    Attempt = "edit"
)

// Tampered records an attempt to use or decide an approval for another action than its own.
type Tampered struct {
	Parties
	Attempt     Attempt `json:"attempt" enum:"consume,approve,reject,edit"`
	ClaimedHash string  `json:"claimed_action_hash"`
}

func (f Requested) Header() event.Envelope { return f.header("parley.approval.requested.v1") }

func (f Approved) Header() event.Envelope { return f.toRequester("parley.approval.approved.v1") }

func (f Rejected) Header() event.Envelope { return f.toRequester("parley.approval.rejected.v1") }

func (f Expired) Header() event.Envelope { return f.toRequester("parley.approval.expired.v1") }

func (f Withdrawn) Header() event.Envelope { return f.toRequester("parley.approval.withdrawn.v1") }

func (f Consumed) Header() event.Envelope { return f.header("parley.approval.consumed.v1") }

func (f Tampered) Header() event.Envelope { return f.header("parley.approval.tampered.v1") }

// Err is the refusal that the fact records.
func (f Tampered) Err() error {
	return fault.HashMismatch.At("action_hash", "the approval %s is for another action; this attempt is on the record", f.ApprovalID)
}

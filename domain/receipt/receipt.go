// Package receipt holds the one hash chain that records what the guard and its approvers decided, and how each action ended.
package receipt

import (
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trust"
)

// StreamID is the id of the one stream in Streams.
const StreamID = "main"

// Streams is the category of the chain. A receipt's revision is its number less one.
var Streams = event.Category{Name: "receipts", Loading: event.LastEvent, Facts: []event.Fact{Receipt{}}}

// Decision is what a receipt attests: what policy decided, as a guard.Outcome, or one of the following.
type Decision string

// What became of an approval.
const (
	Approved      Decision = "approved"
	Rejected      Decision = "rejected"
	Expired       Decision = "expired"
	Withdrawn     Decision = "withdrawn"
	Consumed      Decision = "consumed"
	TamperAttempt Decision = "tamper_attempt"
)

// How a try of an action ended, and what a person said of one that was in doubt.
const (
	Succeeded    Decision = "succeeded"
	Failed       Decision = "failed"
	InDoubt      Decision = "in_doubt"
	Happened     Decision = "happened"
	DidNotHappen Decision = "did_not_happen"
)

// Receipt is one link of the chain. Its fields are in canonical order, so that
// encoding one without its Hash gives the form that is hashed.
type Receipt struct {
	Action          string      `json:"action,omitzero"`
	ActionHash      string      `json:"action_hash,omitzero"`
	ActionID        string      `json:"action_id,omitzero" doc:"For an outcome or a resolution."`
	AgentID         string      `json:"agent_id"`
	ApprovalID      string      `json:"approval_id,omitzero"`
	Approver        event.Actor `json:"approver,omitzero"`
	ApproverIssuer  string      `json:"approver_issuer,omitzero" doc:"For an approver who signed on: their provider."`
	ApproverSubject string      `json:"approver_subject,omitzero" doc:"Who they are at that provider."`
	Cause           event.Ref   `json:"cause" doc:"The cursor of the event that this is the receipt for."`
	ClaimedHash     string      `json:"claimed_action_hash,omitzero" doc:"For tampering: the hash that did not match."`
	Decision        Decision    `json:"decision" enum:"allow,deny,require_approval,approved,rejected,expired,withdrawn,consumed,tamper_attempt,succeeded,failed,in_doubt,happened,did_not_happen"`
	EventID         string      `json:"event_id" doc:"The id of that event."`
	Number          int64       `json:"number" doc:"Its place in the chain, from 1."`
	PolicyVersion   int         `json:"policy_version,omitzero"`
	Previous        string      `json:"prev_receipt_hash" doc:"Empty for the first."`
	Hash            string      `json:"receipt_hash,omitzero" required:"true" doc:"Of all the other members."`
	Resource        string      `json:"resource,omitzero"`
	Trust           trust.Level `json:"source_trust,omitzero"`
	Tool            string      `json:"tool,omitzero"`
	Try             int         `json:"try,omitzero"`
	Time            time.Time   `json:"ts"`
}

func (r Receipt) Header() event.Envelope {
	return event.Envelope{Type: "parley.receipt.sealed.v1", CausationID: r.EventID, Cause: r.Cause}
}

// Due reports whether a fact gets a receipt.
func Due(fact event.Fact) bool {
	switch fact.(type) {
	case guard.Decided, approval.Approved, approval.Rejected,
		approval.Expired, approval.Withdrawn, approval.Consumed, approval.Tampered,
		action.Succeeded, action.Failed, action.InDoubt, action.Resolved:
		return true
	default:
		return false
	}
}

// For returns the receipt of an event for which one is Due, not yet in the chain.
func For(e *event.Event) Receipt {
	r := Receipt{Cause: e.Ref(), EventID: e.ID, Time: e.Recorded}
	var p approval.Parties
	switch fact := e.Fact.(type) {
	case guard.Decided:
		p = approval.Parties{ApprovalID: fact.ApprovalID(), AgentID: fact.AgentID, Subject: approval.SubjectOf(fact.Query)}
		r.Decision = Decision(fact.Decision)
		r.PolicyVersion = fact.PolicyVersion
	case approval.Approved:
		p = fact.Parties
		r.Decision = Approved
		r.Approver = e.Actor
	case approval.Rejected:
		p = fact.Parties
		r.Decision = Rejected
		r.Approver = e.Actor
	case approval.Expired:
		p = fact.Parties
		r.Decision = Expired
	case approval.Withdrawn:
		p = fact.Parties
		r.Decision = Withdrawn
	case approval.Consumed:
		p = fact.Parties
		r.Decision = Consumed
	case approval.Tampered:
		p = fact.Parties
		r.Decision = TamperAttempt
		r.ClaimedHash = fact.ClaimedHash
		if fact.Attempt != approval.AttemptConsume {
			r.Approver = e.Actor
		}
	case action.Succeeded:
		p = r.ofTry(fact.About, fact.Try, Succeeded)
	case action.Failed:
		p = r.ofTry(fact.About, fact.Try, Failed)
	case action.InDoubt:
		p = r.ofTry(fact.About, fact.Try, InDoubt)
	case action.Resolved:
		p = r.ofTry(fact.About, fact.Try, Happened)
		r.Approver = e.Actor
		if !fact.Happened {
			r.Decision = DidNotHappen
		}
	}
	r.AgentID = p.AgentID
	r.ApprovalID = p.ApprovalID
	r.Tool = p.Tool
	r.Action = p.ActionName
	r.Resource = p.Resource
	r.Trust = p.Trust
	r.ActionHash = p.ActionHash
	return r
}

// Identify adds who the approver is at their provider, if they signed on. A key's identity never changes, so any later keyring gives the same.
func (r *Receipt) Identify(keys access.Keyring) {
	identity := keys.IdentityOf(r.Approver)
	r.ApproverIssuer = identity.Issuer
	r.ApproverSubject = identity.Subject
}

func (r *Receipt) ofTry(about action.About, try int, decision Decision) approval.Parties {
	r.ActionID = about.ActionID
	r.Try = try
	r.Decision = decision
	return approval.Parties{AgentID: about.AgentID, Subject: about.Subject}
}

// Head is the end of the chain.
type Head struct {
	Count int64     `json:"count"`
	Hash  string    `json:"receipt_hash" doc:"Empty while there are no receipts."`
	Cause event.Ref `json:"-"`
}

// Evolve applies one event. The last event alone fixes the state.
func (h Head) Evolve(e event.Event) Head {
	if r, ok := e.Fact.(Receipt); ok {
		return Head{r.Number, r.Hash, r.Cause}
	}
	return h
}

// Extend links receipts to the chain.
func (h Head) Extend(receipts []Receipt) ([]event.Fact, error) {
	facts := make([]event.Fact, len(receipts))
	for i, r := range receipts {
		r.Number = h.Count + 1
		r.Previous = h.Hash
		form, err := codec.Encode(&r)
		if err != nil {
			return nil, err
		}
		r.Hash = canon.Sum(form)
		facts[i] = r
		h = Head{r.Number, r.Hash, r.Cause}
	}
	return facts, nil
}

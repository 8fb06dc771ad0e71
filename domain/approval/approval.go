// Package approval holds the rules for asking a person.
package approval

import (
	"cmp"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// Streams has one stream for each approval.
var Streams = event.Category{Name: "approval", Facts: []event.Fact{Requested{}, Approved{}, Rejected{}, Expired{}, Withdrawn{}}}

const (
	defaultTTL   = 72 * time.Hour
	maxTTL       = 90 * 24 * time.Hour
	maxTextBytes = 4096
	maxDataBytes = 64 << 10
)

// The statuses of an approval.
const (
	StatusPending   = "pending"
	StatusApproved  = "approved"
	StatusRejected  = "rejected"
	StatusExpired   = "expired"
	StatusWithdrawn = "withdrawn"
)

// Parties names an approval and who waits for it.
type Parties struct {
	ApprovalID string `json:"approval_id"`
	AgentID    string `json:"agent_id" doc:"The agent that asks."`
	CallID     string `json:"call_id,omitzero"`
}

// toRequester is the header of an event that goes to the asking agent's inbox.
func (p Parties) toRequester(eventType string) event.Envelope {
	return event.Envelope{Type: eventType, Subject: p.ApprovalID, Address: event.Unicast(p.AgentID)}
}

// Requested opens an approval.
type Requested struct {
	Parties
	Question  string    `json:"question"`
	Details   codec.Raw `json:"details,omitzero"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Answer is what a person says beside yes or no.
type Answer struct {
	Comment  string    `json:"comment,omitzero" maxLength:"4096"`
	Response codec.Raw `json:"response,omitzero" doc:"Any JSON for the agent, up to 64 KiB."`
}

// Approved is a person's yes.
type Approved struct {
	Parties
	Answer
}

// Rejected is a person's no.
type Rejected struct {
	Parties
	Answer
}

// Expired records that nobody answered in time.
type Expired struct{ Parties }

// Withdrawn records that the call which asked has ended.
type Withdrawn struct{ Parties }

func (f Requested) Header() event.Envelope {
	return event.Envelope{Type: "parley.approval.requested.v1", Subject: f.ApprovalID}
}

func (f Approved) Header() event.Envelope { return f.toRequester("parley.approval.approved.v1") }

func (f Rejected) Header() event.Envelope { return f.toRequester("parley.approval.rejected.v1") }

func (f Expired) Header() event.Envelope { return f.toRequester("parley.approval.expired.v1") }

func (f Withdrawn) Header() event.Envelope { return f.toRequester("parley.approval.withdrawn.v1") }

// Approval is one request and what became of it.
type Approval struct {
	ID          string      `json:"id"`
	Status      string      `json:"status" enum:"pending,approved,rejected,expired,withdrawn"`
	AgentID     string      `json:"agent_id" doc:"The agent that asks."`
	CallID      string      `json:"call_id,omitzero"`
	Question    string      `json:"question"`
	Details     codec.Raw   `json:"details,omitzero"`
	RequestedAt time.Time   `json:"requested_at"`
	ExpiresAt   time.Time   `json:"expires_at"`
	DecidedBy   event.Actor `json:"decided_by,omitzero"`
	DecidedAt   time.Time   `json:"decided_at,omitzero"`
	Answer
}

// Weight is roughly the memory that the state holds.
func (a Approval) Weight() int {
	return len(a.Question) + len(a.Details) + len(a.Comment) + len(a.Response)
}

// Evolve applies one event.
func (a Approval) Evolve(e event.Event) Approval {
	switch fact := e.Fact.(type) {
	case Requested:
		a = Approval{
			ID: fact.ApprovalID, Status: StatusPending, AgentID: fact.AgentID, CallID: fact.CallID,
			Question: fact.Question, Details: fact.Details, RequestedAt: e.Recorded, ExpiresAt: fact.ExpiresAt,
		}
	case Approved:
		a.Status, a.Answer, a.DecidedBy, a.DecidedAt = StatusApproved, fact.Answer, e.Actor, e.Recorded
	case Rejected:
		a.Status, a.Answer, a.DecidedBy, a.DecidedAt = StatusRejected, fact.Answer, e.Actor, e.Recorded
	case Expired:
		a.Status = StatusExpired
	case Withdrawn:
		a.Status = StatusWithdrawn
	}
	return a
}

func (a Approval) parties() Parties { return Parties{a.ID, a.AgentID, a.CallID} }

// Question is what an agent asks a person.
type Question struct {
	Question string    `json:"question" maxLength:"4096"`
	Details  codec.Raw `json:"details,omitzero" doc:"Any JSON for the person, up to 64 KiB."`
	event.Lifetime
}

// Ask checks a question and makes the fact that opens its approval.
func Ask(parties Parties, q Question, now time.Time) (Requested, error) {
	end, err := q.End(now)
	if end.IsZero() {
		end = now.Add(defaultTTL)
	}
	switch {
	case err != nil:
	case q.Question == "":
		err = fault.InvalidField.At("question", "is required")
	case !end.After(now) || end.After(now.Add(maxTTL)):
		err = fault.InvalidField.At(q.Field(), "a question must expire in the future, within %.0f days", maxTTL.Hours()/24)
	}
	return Requested{parties, q.Question, q.Details, end},
		cmp.Or(err, event.CheckProse("question", q.Question, maxTextBytes), codec.CheckData("details", q.Details, maxDataBytes))
}

// Open records the request, unless that is done.
func (a Approval) Open(request Requested) []event.Fact {
	if a.Status != "" {
		return nil
	}
	return []event.Fact{request}
}

// Approve decides on a person's yes.
func (a Approval) Approve(by access.Principal, answer Answer, now time.Time) ([]event.Fact, error) {
	return a.decide(by, answer, now, Approved{a.parties(), answer})
}

// Reject decides on a person's no.
func (a Approval) Reject(by access.Principal, answer Answer, now time.Time) ([]event.Fact, error) {
	return a.decide(by, answer, now, Rejected{a.parties(), answer})
}

func (a Approval) decide(by access.Principal, answer Answer, now time.Time, fact event.Fact) ([]event.Fact, error) {
	err := cmp.Or(by.Need(access.Approve),
		event.CheckProse("comment", answer.Comment, maxTextBytes), codec.CheckData("response", answer.Response, maxDataBytes))
	switch {
	case err != nil:
		return nil, err
	case a.Status == "":
		return nil, Unknown()
	case a.Status == StatusExpired, a.Status == StatusPending && !now.Before(a.ExpiresAt):
		return nil, fault.ApprovalExpired.New("the approval %s expired at %s", a.ID, event.FormatTime(a.ExpiresAt))
	case a.Status != StatusPending:
		return nil, fault.AlreadyDecided.New("the approval %s is already %s", a.ID, a.Status)
	default:
		return []event.Fact{fact}, nil
	}
}

// Expire decides whether the time for an answer is up.
func (a Approval) Expire(now time.Time) []event.Fact {
	if a.Status != StatusPending || now.Before(a.ExpiresAt) {
		return nil
	}
	return []event.Fact{Expired{a.parties()}}
}

// Withdraw ends an approval that nothing waits for any more.
func (a Approval) Withdraw() []event.Fact {
	if a.Status != StatusPending {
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

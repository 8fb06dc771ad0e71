// Package action holds the rules for one guarded use of a tool: that it is
// begun at most once, and that the record says how it ended.
package action

import (
	"slices"
	"time"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/guard"
)

// Streams has one stream for each decision. It begins with what policy said, or
// with a question, and goes on with what people and the tool made of it.
var Streams = event.Category{Name: "decision", Facts: slices.Concat([]event.Fact{guard.Decided{}}, approval.Facts, []event.Fact{
	Joined{}, Begun{}, Succeeded{}, Failed{}, Interrupted{}, InDoubt{}, Resolved{}, Withdrawn{}, budget.Billed{},
	backup.Held{}, backup.Released{}, backup.Cancelled{},
})}

// About names the action that a fact is about.
type About struct {
	ActionID string `json:"action_id"`
	AgentID  string `json:"agent_id"`
	CallID   string `json:"call_id,omitzero"`
	approval.Subject
}

func (a About) header(eventType string) event.Envelope {
	return event.Envelope{Type: eventType, Subject: a.ActionID}
}

// Joined records that another call, or another agent, has asked for the same action.
type Joined struct {
	About
	After string `json:"after,omitzero" doc:"The call whose end has left the action to this one, which had asked before."`
}

// Begun starts a try.
type Begun struct {
	About
	Try            int       `json:"try"`
	Attempt        int       `json:"attempt,omitzero" doc:"Of the call."`
	TokenID        string    `json:"token_id,omitzero"`
	IdempotencyKey string    `json:"idempotency_key"`
	PolicyVersion  int       `json:"policy_version"`
	ExpiresAt      time.Time `json:"expires_at,omitzero" doc:"Outside a call: when it is in doubt if no outcome has come."`
}

// Succeeded is a tool's word that it acted.
type Succeeded struct {
	About
	Try         int       `json:"try"`
	Result      codec.Raw `json:"result"`
	Contradicts bool      `json:"contradicts,omitzero" doc:"A person had said that it did not happen."`
}

// Failed is a tool's word that it did nothing.
type Failed struct {
	About
	Try         int              `json:"try"`
	Error       function.Failure `json:"error"`
	Contradicts bool             `json:"contradicts,omitzero" doc:"A person had said that it happened."`
}

// Interrupted ends a try that may or may not have acted.
type Interrupted struct {
	About
	Try   int               `json:"try"`
	Error *function.Failure `json:"error,omitzero" nullable:"false" doc:"Absent if no outcome came."`
}

// InDoubt asks a person whether an action happened.
type InDoubt struct {
	About
	Try            int      `json:"try"`
	ApproverGroups []string `json:"approver_groups,omitzero"`
}

// Resolved is that person's answer.
type Resolved struct {
	About
	Try      int       `json:"try"`
	Happened bool      `json:"happened"`
	Result   codec.Raw `json:"result,omitzero"`
	Comment  string    `json:"comment,omitzero"`
}

// Withdrawn ends an action that has not happened, so that it never will.
type Withdrawn struct {
	About
	Reason Withdrawal `json:"reason" enum:"call_ended,replaced,agent_revoked,tool_withheld,restored"`
}

// Withdrawal is why an action was withdrawn.
type Withdrawal string

// The reasons for a withdrawal.
const (
	CallEnded    Withdrawal = "call_ended"
	Replaced     Withdrawal = "replaced"
	AgentRevoked Withdrawal = "agent_revoked"
	ToolWithheld Withdrawal = "tool_withheld"
	Restored     Withdrawal = "restored"
)

func (f Joined) Header() event.Envelope { return f.header("parley.action.joined.v1") }

func (f Begun) Header() event.Envelope { return f.header("parley.action.begun.v1") }

func (f Succeeded) Header() event.Envelope { return f.header("parley.action.succeeded.v1") }

func (f Failed) Header() event.Envelope { return f.header("parley.action.failed.v1") }

func (f Interrupted) Header() event.Envelope { return f.header("parley.action.interrupted.v1") }

func (f InDoubt) Header() event.Envelope { return f.header("parley.action.in_doubt.v1") }

func (f Resolved) Header() event.Envelope { return f.header("parley.action.resolved.v1") }

func (f Withdrawn) Header() event.Envelope { return f.header("parley.action.withdrawn.v1") }

package incident

import (
	"fmt"
	"strings"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
)

// AlertStreams has one stream for each alert, named for its cause.
var AlertStreams = event.Category{Name: "alert", Loading: event.LastEvent, Facts: []event.Fact{Alert{}}}

// Severity is how urgently an alert or an incident needs a person.
type Severity string

// The severities.
const (
	High Severity = "high"
	Info Severity = "info"
)

// Rule is the reason for an alert.
type Rule string

// The rules that raise an alert.
const (
	Tampering         Rule = "tampering"
	UntrustedMutation Rule = "untrusted_mutation"
	InDoubt           Rule = "in_doubt"
	Contradiction     Rule = "contradiction"
	Diverged          Rule = "diverged"
	Unaccounted       Rule = "unaccounted"
	DeadLetter        Rule = "dead_letter"
	QueueRefused      Rule = "queue_refused"
	ToolChanged       Rule = "tool_changed"
	SensitiveResult   Rule = "sensitive_result"
)

// Rules lists them.
func Rules() []Rule {
	return []Rule{Tampering, UntrustedMutation, InDoubt, Contradiction, Diverged, Unaccounted, DeadLetter, QueueRefused, ToolChanged, SensitiveResult}
}

// Alert records one event that somebody should look at.
type Alert struct {
	AlertID  string    `json:"alert_id" doc:"The id of that event."`
	Rule     Rule      `json:"rule" enum:"tampering,untrusted_mutation,in_doubt,contradiction,diverged,unaccounted,dead_letter,queue_refused,tool_changed,sensitive_result"`
	Severity Severity  `json:"severity" enum:"high"`
	AgentID  string    `json:"agent_id" doc:"Empty for a tool that has changed."`
	Summary  string    `json:"summary"`
	Evidence event.Ref `json:"evidence" doc:"The cursor of that event."`
	SeenAt   time.Time `json:"seen_at"`
}

func (f Alert) Header() event.Envelope {
	return event.Envelope{Type: "parley.alert.raised.v1", Subject: f.AgentID, CausationID: f.AlertID, Cause: f.Evidence}
}

// AlertFor returns the alert that an event calls for, if any.
func AlertFor(e *event.Event) (Alert, bool) {
	alert := Alert{AlertID: e.ID, Severity: High, Evidence: e.Ref(), SeenAt: e.Recorded}
	switch fact := e.Fact.(type) {
	case approval.Tampered:
		alert.Rule = Tampering
		alert.AgentID = fact.AgentID
		alert.Summary = fmt.Sprintf("%s tried to %s the approval %s with the hash of another action",
			e.Actor, fact.Attempt, fact.ApprovalID)
	case guard.Decided:
		if fact.Decision == guard.Deny && fact.Assessment.MutatesState && fact.Trust.Hostile() {
			alert.Rule = UntrustedMutation
			alert.AgentID = fact.AgentID
			alert.Summary = fmt.Sprintf("%s was denied %s on input that is %s", fact.AgentID, fact.Action.Name(), fact.Trust)
		}
	case action.InDoubt:
		alert.Rule = InDoubt
		alert.AgentID = fact.AgentID
		alert.Summary = fmt.Sprintf("the action %s, %s.%s, may or may not have happened", fact.ActionID, fact.Tool, fact.ActionName)
	case action.Succeeded:
		alert.contradiction(fact.Contradicts, fact.About, "happened, though a person had said that it did not")
	case action.Failed:
		alert.contradiction(fact.Contradicts, fact.About, "did nothing, though a person had said that it happened")
	case call.Diverged:
		alert.Rule = Diverged
		alert.AgentID = fact.AgentID
		alert.Summary = fmt.Sprintf("attempt %d of the call %s of %s asks for something else than an earlier run did",
			fact.Attempt, fact.CallID, fact.Target)
	case call.Strayed:
		alert.Rule = Unaccounted
		alert.AgentID = fact.AgentID
		alert.Summary = fmt.Sprintf("the call %s returned without asking again for what an earlier run did: %.400s",
			fact.CallID, strings.Join(fact.Effects, ", "))
	case delivery.Parked:
		alert.Rule = DeadLetter
		alert.AgentID = fact.AgentID
		alert.Summary = fmt.Sprintf("%s did not handle %s, which is parked as a dead letter (%s)", fact.AgentID, fact.Event, fact.Reason)
		if fact.Reason == delivery.QueueRefused {
			alert.Rule = QueueRefused
			alert.Summary = fmt.Sprintf("the queue of %s refuses events, which are parked as dead letters", fact.AgentID)
		}
	case gateway.ToolsSeen:
		if len(fact.Withheld) > 0 {
			alert.Rule = ToolChanged
			alert.Summary = fmt.Sprintf("the server %s has changed %.400s, which is withheld until a person accepts that", fact.Server, strings.Join(fact.Withheld, ", "))
		}
	case gateway.Flagged:
		alert.Rule = SensitiveResult
		alert.AgentID = fact.AgentID
		alert.Summary = fmt.Sprintf("a result of %s.%s held %s", fact.Server, fact.Tool, fact.Categories())
	}
	return alert, alert.Rule != ""
}

// StreamID names the stream that records the alert once. Refusals by a queue and findings in results can come by the thousand, so those of one minute share an alert.
func (f Alert) StreamID() string {
	switch minute := f.SeenAt.Truncate(time.Minute).Unix(); f.Rule {
	case QueueRefused:
		return fmt.Sprint(f.AgentID, ".", minute)
	case SensitiveResult:
		return fmt.Sprint(f.AgentID, ".", minute, ".", f.Evidence.Stream.ID())
	default:
		return f.AlertID
	}
}

// AboutServer reports whether the alert is of a server behind the gateway.
func (f Alert) AboutServer() bool { return f.Rule == ToolChanged || f.Rule == SensitiveResult }

// AboutMail reports whether the alert is of something that was parked.
func (f Alert) AboutMail() bool { return f.Rule == DeadLetter || f.Rule == QueueRefused }

func (f *Alert) contradiction(contradicts bool, about action.About, how string) {
	if contradicts {
		f.Rule = Contradiction
		f.AgentID = about.AgentID
		f.Summary = fmt.Sprintf("the tool says that the action %s, %s.%s, %s", about.ActionID, about.Tool, about.ActionName, how)
	}
}

package incident

import (
	"fmt"
	"time"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
)

// AlertStreams has one stream for each alert, named for its cause.
var AlertStreams = event.Category{Name: "alert", Facts: []event.Fact{Alert{}}}

// The severities.
const (
	High = "high"
	Info = "info"
)

// The rules that raise an alert.
const (
	Tampering         = "tampering"
	UntrustedMutation = "untrusted_mutation"
)

// Alert records one event that somebody should look at.
type Alert struct {
	AlertID  string    `json:"alert_id" doc:"The id of that event."`
	Rule     string    `json:"rule" enum:"tampering,untrusted_mutation"`
	Severity string    `json:"severity" enum:"high"`
	AgentID  string    `json:"agent_id"`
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
		alert.Rule, alert.AgentID = Tampering, fact.AgentID
		alert.Summary = fmt.Sprintf("%s tried to %s the approval %s with the hash of another action", e.Actor, fact.Attempt, fact.ApprovalID)
	case guard.Decided:
		if fact.Decision == guard.Deny && fact.Assessment.MutatesState && fact.Trust.Hostile() {
			alert.Rule, alert.AgentID = UntrustedMutation, fact.AgentID
			alert.Summary = fmt.Sprintf("%s was denied %s on input that is %s", fact.AgentID, fact.Action.Name(), fact.Trust)
		}
	}
	return alert, alert.Rule != ""
}

package audit

import (
	"fmt"
	"strings"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/receipt"
	"github.com/parley/parley/domain/trigger"
)

// Describe says in one line what an event records. It quotes what an agent chose freely.
func Describe(e *event.Event) string {
	switch fact := e.Fact.(type) {
	case nil:
		return fmt.Sprintf("message of the type %q to %s", e.Type, e.Address)
	case trigger.Received:
		if fact.EventType == "" {
			return fmt.Sprintf("%s delivery to the trigger %s", fact.Source, fact.TriggerID)
		}
		return fmt.Sprintf("%s delivery %q to the trigger %s", fact.Source, fact.EventType, fact.TriggerID)
	case call.Requested:
		return fmt.Sprintf("call %s of %s.%s, attempt %d, at the trust %s",
			fact.CallID, fact.AgentID, fact.Function, fact.Attempt, fact.Trust)
	case call.End:
		return fmt.Sprintf("call %s of %s %s", fact.End().CallID, fact.End().Target, fact.End().Status)
	case guard.Decided:
		return fmt.Sprintf("decision %s on %q by policy version %d: %q", fact.Decision, fact.Action.Name(), fact.PolicyVersion, fact.Reason)
	case approval.Requested:
		return fmt.Sprintf("approval %s requested: %.200q", fact.ApprovalID, fact.Question)
	case approval.Approved:
		if fact.Edited != nil {
			return answered("edited and approved", fact.Parties, fact.Answer)
		}
		return answered("approved", fact.Parties, fact.Answer)
	case approval.Rejected:
		return answered("rejected", fact.Parties, fact.Answer)
	case action.Begun:
		return fmt.Sprintf("action %s begun, try %d", fact.ActionID, fact.Try)
	case action.Failed:
		return fmt.Sprintf("action %s did nothing: %.200q", fact.ActionID, fact.Error.Message)
	case action.Resolved:
		return fmt.Sprintf("action %s resolved, happened: %t", fact.ActionID, fact.Happened)
	case receipt.Receipt:
		return fmt.Sprintf("receipt %d for %s: %s", fact.Number, fact.Decision, fact.Hash)
	case access.KeyIssued:
		return fmt.Sprintf("key %s issued to %q as %s", fact.KeyID, fact.Name, fact.Role)
	case guard.PolicySet:
		return fmt.Sprintf("policy %s set, as version %d", fact.Name, fact.Version)
	default:
		// A type is parley.<noun>.<verb>.v1.
		parts := append(strings.Split(strings.ReplaceAll(e.Type, "_", " "), "."), "", "")
		return strings.Join(strings.Fields(parts[1]+" "+e.Subject+" "+parts[2]), " ")
	}
}

func answered(how string, p approval.Parties, answer approval.Answer) string {
	if answer.Comment == "" {
		return fmt.Sprintf("approval %s %s", p.ApprovalID, how)
	}
	return fmt.Sprintf("approval %s %s: %.200q", p.ApprovalID, how, answer.Comment)
}

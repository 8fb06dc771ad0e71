package approval

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
)

// Intent names the action that a person saw, or that an agent is about to run.
type Intent struct {
	ActionHash string `json:"action_hash,omitzero" doc:"Required unless the approval is a question."`
}

// Ruling is a person's yes or no.
type Ruling struct {
	Intent
	Answer
}

// Edit is a person's yes to another action than the one asked for.
type Edit struct {
	Ruling
	Parameters codec.Raw `json:"parameters,omitzero" doc:"They replace all the parameters."`
	Resource   *string   `json:"resource,omitzero" nullable:"false"`
}

// Approver is the person who answers an approval.
type Approver struct {
	access.Principal
	Groups []string
	// Sanction is set if the asking agent is frozen or revoked. The person can then only reject.
	Sanction error
}

// Within refuses a person who is not in all of the groups. That holds for an admin too.
func (p Approver) Within(groups []string) error {
	for _, group := range groups {
		if !slices.Contains(p.Groups, group) {
			return p.errNotIn(group)
		}
	}
	return nil
}

func (p Approver) errNotIn(group string) error {
	if p.LoginID != "" {
		return fault.Forbidden.New("none of your groups at the provider puts you in the approver group %s", group)
	}
	return fault.Forbidden.New("%s is not in the approver group %s; answer with a key that was created with --group %[2]s", p.Actor, group)
}

// Approve decides on a person's yes.
func (a Approval) Approve(by Approver, r Ruling, now time.Time) ([]event.Fact, error) {
	if tampered, err := a.checkRuling(by, AttemptApprove, r, now); tampered != nil || err != nil {
		return tampered, err
	}
	if by.Sanction != nil {
		return nil, by.Sanction
	}
	return []event.Fact{Approved{Parties: a.parties(), Answer: r.Answer}}, nil
}

// Reject decides on a person's no.
func (a Approval) Reject(by Approver, r Ruling, now time.Time) ([]event.Fact, error) {
	if tampered, err := a.checkRuling(by, AttemptReject, r, now); tampered != nil || err != nil {
		return tampered, err
	}
	return []event.Fact{Rejected{a.parties(), r.Answer}}, nil
}

// Edit asks policy about the edited action. If policy denies it, or wants a group that
// the person is not in, that decision is recorded and the approval stays pending.
func (a Approval) Edit(by Approver, edit Edit, decide func(guard.Query) guard.Decided, now time.Time) ([]event.Fact, error) {
	if tampered, err := a.checkRuling(by, AttemptEdit, edit.Ruling, now); tampered != nil || err != nil {
		return tampered, err
	}
	if a.Action == nil {
		return nil, fault.InvalidField.At("id", "the approval %s is a question, and has no action to edit", a.ID)
	}
	q := guard.Query{Kind: guard.ToolCall, AgentID: a.AgentID, Action: *a.Action, Trust: a.Trust, LoweredBy: a.LoweredBy, Pin: a.pin, Setting: a.setting}
	q.Action.Resource = cmp.Or(edit.Resource, q.Action.Resource)
	if edit.Parameters != nil {
		q.Action.Parameters = edit.Parameters
	}
	hash, err := q.Action.Hash()
	if err != nil {
		return nil, err
	}
	q.ActionHash = hash
	if by.Sanction != nil {
		return nil, by.Sanction
	}
	if q.ActionHash == a.ActionHash {
		return nil, fault.InvalidField.At("parameters", "the edit changes nothing; approve the action as it is")
	}
	decided := decide(q)
	if a.redacted || decided.Redact.TouchesParameters() {
		return nil, fault.InvalidField.At("parameters", "policy blanks some of them, so the action cannot be edited; approve or reject it")
	}
	decided.CallID = a.CallID
	decided.EditOf = a.ID
	entitled := by.Within(decided.ApproverGroups) == nil
	if decided.Decision == guard.Deny || !entitled {
		return []event.Fact{decided}, nil
	}
	approved := Approved{
		Parties: Parties{a.ID, a.AgentID, a.CallID, SubjectOf(q)}, Answer: edit.Answer,
		Edited: &q.Action, OriginalHash: a.ActionHash,
	}
	if end := now.Add(decided.TTL); decided.TTL > 0 && end.Before(a.ExpiresAt) {
		approved.ExpiresAt = end
	}
	return []event.Fact{decided, approved}, nil
}

// Refusal is the error for a command whose last event records that it was refused, and else nil.
func Refusal(last event.Fact) error {
	switch fact := last.(type) {
	case Tampered:
		return fact.Err()
	case guard.Decided:
		if fact.Decision == guard.Deny {
			return fact.Err()
		}
		return fault.Forbidden.New("the edited action needs an approver who is in %s", strings.Join(fact.ApproverGroups, " and "))
	default:
		return nil
	}
}

// checkRuling returns neither facts nor an error if the person may decide now.
// If their hash is that of another action, it returns the fact that records the attempt.
func (a Approval) checkRuling(by Approver, attempt Attempt, r Ruling, now time.Time) (tampered []event.Fact, err error) {
	if err := by.Need(access.Approve); err != nil {
		return nil, err
	}
	if err := by.Within(a.ApproverGroups); err != nil {
		return nil, err
	}
	err = fault.First(
		event.CheckProse("comment", r.Comment, maxTextBytes),
		codec.CheckData("response", r.Response, maxDataBytes),
	)
	if err != nil {
		return nil, err
	}
	switch {
	case a.Status == "":
		return nil, Unknown()
	case by.Is(a.AgentID):
		return nil, fault.Forbidden.New("%s asked for this approval, and cannot give it", by.Actor)
	case a.Lapsed(now):
		return nil, a.ExpiredError()
	case a.Status != StatusPending:
		return nil, fault.AlreadyDecided.New("the approval %s is already %s", a.ID, a.Status)
	case a.Action == nil && r.ActionHash != "":
		return nil, fault.InvalidField.At("action_hash", "the approval %s is a question, and has no action", a.ID)
	case a.Action == nil:
		return nil, nil
	default:
		return a.checkHash(attempt, r.Intent)
	}
}

func (a Approval) checkHash(attempt Attempt, intent Intent) (tampered []event.Fact, err error) {
	if matches, err := SameHash(intent.ActionHash, a.ActionHash); matches || err != nil {
		return nil, err
	}
	return []event.Fact{Tampered{a.parties(), attempt, intent.ActionHash}}, nil
}

// SameHash reports whether a request's action_hash is the actual one, and refuses text that is no hash.
func SameHash(claimed, actual string) (bool, error) {
	switch sum, err := hex.DecodeString(claimed); {
	case claimed == "":
		return false, fault.InvalidField.At("action_hash", "is required")
	case err != nil || len(sum) != sha256.Size:
		return false, fault.InvalidField.At("action_hash", "must be 64 hex digits")
	default:
		return strings.EqualFold(claimed, actual), nil
	}
}

// Consume decides on the one use of an approved action. A wrong hash is recorded, and spends nothing.
func (a Approval) Consume(agent, token string, intent Intent, now time.Time) ([]event.Fact, error) {
	switch {
	case a.Status == "":
		return nil, Unknown()
	case agent != a.AgentID:
		return nil, fault.WrongIdentity.New("only the agent that asked for the approval can consume it")
	case a.Action == nil:
		return nil, fault.InvalidField.At("id", "the approval %s is a question, and has no action to run", a.ID)
	}
	switch tampered, err := a.checkHash(AttemptConsume, intent); {
	case tampered != nil || err != nil:
		return tampered, err
	case a.Status == StatusConsumed:
		return nil, fault.ApprovalUsed.New("the approval %s was used at %s", a.ID, event.FormatTime(a.ConsumedAt))
	case a.Lapsed(now):
		return nil, a.ExpiredError()
	case a.Status != StatusApproved:
		return nil, fault.NotApproved.New("the approval %s is %s", a.ID, a.Status)
	default:
		return a.Spend(token), nil
	}
}

// Spend uses the approval, if there is one that is approved and unused.
func (a Approval) Spend(token string) []event.Fact {
	if a.Status != StatusApproved {
		return nil
	}
	return []event.Fact{Consumed{a.parties(), token}}
}

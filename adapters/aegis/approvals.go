package aegis

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/actions"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/outbound"
	"github.com/parley/parley/handlers/paging"
)

const (
	approved = "APPROVED"
	rejected = "REJECTED"
	edited   = "EDITED"
	// consumed is no status of AegisAgent's, so its SDK runs nothing on seeing it.
	consumed = "CONSUMED"
)

var statuses = map[approval.Status]string{
	approval.StatusPending: "created", approval.StatusApproved: approved, approval.StatusConsumed: approved,
	approval.StatusRejected: rejected, approval.StatusWithdrawn: rejected, approval.StatusExpired: "EXPIRED",
}

func (e translator) approvalRoutes() {
	list(e, "/v1/approvals", func(r request, paging paging.Request) (paging.Page[approval.Approval], error) {
		return e.Actions.Approvals(r.Context(), r.By, actions.ApprovalFilter{Status: approval.StatusPending}, paging)
	}, func(a approval.Approval) any { return approvalRow(a) })
	e.route(http.MethodGet, "/v1/approvals/{id}", e.poll)
	e.route(http.MethodPost, "/v1/approvals/{id}/consume", e.consume)
	e.ruling("approve", func(r request, a approval.Approval, ruling approval.Ruling, _ guard.Proposal) (approval.Approval, error) {
		// AegisAgent's clients approve after they edit, and here the edit has done that.
		if a.OriginalAction != nil && a.DecidedBy == r.By.Actor && statuses[a.Status] == approved &&
			(ruling.ActionHash == a.ActionHash || ruling.ActionHash == a.OriginalHash) {
			return a, nil
		}
		return e.Actions.Approve(r.Context(), r.By, a.ID, ruling)
	})
	e.ruling("reject", func(r request, a approval.Approval, ruling approval.Ruling, _ guard.Proposal) (approval.Approval, error) {
		return e.Actions.Reject(r.Context(), r.By, a.ID, ruling)
	})
	e.ruling("edit", func(r request, a approval.Approval, ruling approval.Ruling, call guard.Proposal) (_ approval.Approval, err error) {
		edit := approval.Edit{Ruling: ruling}
		if a.Action != nil {
			if cmp.Or(call.Tool, a.Action.Tool) != a.Action.Tool || cmp.Or(call.Action, a.Action.Action) != a.Action.Action ||
				call.Resource != nil && *call.Resource != a.Action.ResourceName() {
				return a, fault.InvalidField.At("edited_tool_call", "the SDK can run only an edit of the parameters")
			}
			if edit.Parameters, err = overlay(a.Action.Parameters, call.Parameters); err != nil {
				return a, fault.Within("edited_tool_call.parameters", err)
			}
		}
		return e.Actions.Edit(r.Context(), r.By, a.ID, edit)
	})
}

// ruling names the approval's own hash for a client that names none. That of a pending approval never changes.
func (e translator) ruling(verb string, decide func(request, approval.Approval, approval.Ruling, guard.Proposal) (approval.Approval, error)) {
	e.route(http.MethodPost, "/v1/approvals/{id}/"+verb, func(r request) (any, error) {
		if err := r.By.Need(access.Approve); err != nil {
			return nil, err
		}
		body, err := bodyOf[struct {
			approval.Intent
			Reason string         `json:"reason"`
			Call   guard.Proposal `json:"edited_tool_call"`
		}](r)
		if err != nil {
			return nil, err
		}
		a, err := e.Actions.Approval(r.Context(), r.By, r.PathValue("id"), 0)
		if err != nil {
			return nil, err
		}
		claim := approval.Intent{ActionHash: cmp.Or(body.ActionHash, a.ActionHash)}
		a, err = decide(r, a, approval.Ruling{Intent: claim, Answer: approval.Answer{Comment: body.Reason}}, body.Call)
		return object{"status": "success", "approval_id": a.ID, "effective_action_hash": a.ActionHash, "original_action_hash": cmp.Or(a.OriginalHash, a.ActionHash)}, err
	})
}

// overlay lays edited parameters over the original ones, as the SDK does.
func overlay(original, changes codec.Raw) (codec.Raw, error) {
	members := map[string]codec.Raw{}
	for _, layer := range []codec.Raw{original, changes} {
		if layer == nil {
			continue
		}
		var given map[string]codec.Raw
		if err := codec.Decode(layer, &given); err != nil {
			return nil, err
		}
		maps.Copy(members, given)
	}
	return codec.Encode(members)
}

func namesOf(parameters codec.Raw) []string {
	var members map[string]codec.Raw
	_ = codec.Decode(parameters, &members) // The parameters of a stored action are an object.
	return slices.Sorted(maps.Keys(members))
}

// poll spends an edited approval as it tells the requester of it, since the SDK then runs the action without asking again.
func (e translator) poll(r request) (any, error) {
	a, isRequester, err := e.Actions.AsRequester(r.Context(), r.By, r.PathValue("id"))
	row := approvalRow(a)
	if err != nil || !isRequester || row["status"] != edited || r.Method == http.MethodHead {
		return row, err
	}
	// The SDK can change the values of a function's arguments, and nothing else.
	if !slices.Equal(namesOf(a.Action.Parameters), namesOf(a.OriginalAction.Parameters)) || a.Action.ResourceName() != a.OriginalAction.ResourceName() {
		row["status"], row["reason"] = rejected, "the edit changes more than the values of parameters, so this SDK cannot run it as it was approved"
		return row, nil
	}
	_, err = e.spend(r, command.As(r.By.Principal), a.ID, a.ActionHash)
	if errors.Is(err, fault.ApprovalUsed) {
		row["status"], err = consumed, nil
	} else if errors.Is(err, fault.AgentFrozen) {
		row["status"], row["reason"], err = rejected, "the agent is frozen", nil
	}
	return row, err
}

// consume claims the approval's own hash for a client that claims none. The SDK checks the one in the reply.
func (e translator) consume(r request) (any, error) {
	body, err := bodyOf[struct {
		Hash string `json:"claimed_action_hash"`
	}](r)
	if err != nil {
		return nil, err
	}
	a, _, err := e.Actions.AsRequester(r.Context(), r.By, r.PathValue("id"))
	if err == nil {
		a, err = e.spend(r, r.By, a.ID, cmp.Or(body.Hash, a.ActionHash))
	}
	return object{"status": "consumed", "approval_id": a.ID, "action_hash": a.ActionHash}, err
}

func (e translator) spend(r request, by command.Caller, id, hash string) (approval.Approval, error) {
	return e.Actions.ConsumeAsRequester(r.Context(), by, id, approval.Intent{ActionHash: hash})
}

func approvalRow(a approval.Approval) object {
	original := cmp.Or(a.OriginalHash, a.ActionHash)
	row := object{
		"approval_id": a.ID, "status": statuses[a.Status], "agent_id": a.AgentID, "reason": cmp.Or(a.Comment, a.Reason, a.Question),
		"approver_group": groupOf(a.ApproverGroups), "approver_user_id": orNull(a.DecidedBy), "expires_at": a.ExpiresAt, "decided_at": orNull(a.DecidedAt),
		"action_hash": original, "original_action_hash": original, "effective_action_hash": a.ActionHash, "edited_action_hash": nil,
		"tool_call": cmp.Or(a.OriginalAction, a.Action), "edited_tool_call": nil, "is_edited": a.OriginalAction != nil,
	}
	if a.OriginalAction != nil {
		row["edited_action_hash"], row["edited_tool_call"] = a.ActionHash, a.Action
	}
	switch {
	case a.Status == approval.StatusWithdrawn:
		row["reason"] = "it was withdrawn: the agent was revoked, or its call was called off"
	case a.OriginalAction != nil && a.Status == approval.StatusApproved:
		row["status"] = edited
	case a.OriginalAction != nil && a.Status == approval.StatusConsumed:
		row["status"] = consumed
	}
	return row
}

// Render makes the callback that the SDK's WebhookHandler reads. It is an outbound.Renderer.
func Render(e event.Event, secret string, now time.Time) (outbound.Rendering, error) {
	var p approval.Parties
	body := object{"event_id": e.ID, "approver_user_id": nil}
	switch fact := e.Fact.(type) {
	case approval.Approved:
		p, body["status"], body["reason"], body["approver_user_id"] = fact.Parties, approved, fact.Comment, e.Actor
		if fact.Edited != nil {
			body["status"], body["edited_tool_call"], body["original_action_hash"] = edited, fact.Edited, fact.OriginalHash
		}
	case approval.Rejected:
		p, body["status"], body["reason"], body["approver_user_id"] = fact.Parties, rejected, fact.Comment, e.Actor
	case approval.Expired:
		p, body["status"] = fact.Parties, statuses[approval.StatusExpired]
	}
	body["approval_id"], body["agent_id"], body["action_hash"] = p.ApprovalID, p.AgentID, p.ActionHash
	encoded, err := codec.Encode(body)
	return outbound.Rendering{Body: encoded, Headers: trigger.SignAsSlack(secret, encoded, now)}, err
}

package aegis

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/redact"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/actions"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/handlers/policies"
)

var riskScores = map[guard.Risk]int{guard.RiskUnknown: 10, guard.RiskLow: 10, guard.RiskMedium: 40, guard.RiskHigh: 75, guard.RiskCritical: 95}

func (e translator) guardRoutes() {
	e.server.Foreign("POST "+prefix+"/v1/authorize", e.authorize, func(p *edge.Problem) (int, any) {
		// The SDK shows the reason only of a denial that comes with a 200.
		if p.Code == fault.AgentFrozen.Name || p.Code == fault.AgentRevoked.Name {
			return http.StatusOK, object{"decision": guard.Deny, "reason": p.Detail, "matched_policies": []string{p.Code}, "approval": nil}
		}
		return failure(p)
	})
	list(e, "/v1/decisions", func(r request, paging paging.Request) (paging.Page[policies.Decision], error) {
		query := r.URL.Query()
		return e.Policies.Decisions(r.Context(), r.By, policies.DecisionFilter{Agent: query.Get("agent_id"), Outcome: guard.Outcome(query.Get("decision"))}, paging)
	}, func(d policies.Decision) any {
		return object{
			"id": d.DecisionID, "agent_id": d.AgentID, "skill": d.Action.Tool, "action": d.Action.Action, "resource": d.Action.Resource,
			"input_json": string(d.Action.Parameters), "decision": d.Decision, "risk_score": riskScores[d.Assessment.Risk], "reason": d.Reason,
			"matched_policy_ids": strings.Join(d.Rules, ","), "root_trust_level": d.Trust, "created_at": d.DecidedAt,
		}
	})
	e.server.Foreign("POST "+prefix+"/v1/policies", e.setPolicy, failure)
	list(e, "/v1/policies", func(r request, paging paging.Request) (paging.Page[guard.Policy], error) {
		return e.Policies.Policies(r.Context(), r.By, paging)
	}, policyRow)
	e.route(http.MethodPost, "/v1/tools", e.setTool)
}

type authorizeBody struct {
	Agent struct {
		ID          string `json:"id"`
		Environment string `json:"environment"`
	} `json:"agent"`
	ToolCall guard.Proposal `json:"tool_call"`
	Context  struct {
		Trust         trust.Level `json:"source_trust"`
		SensitiveData bool        `json:"contains_sensitive_data"`
	} `json:"context"`
	Trace struct {
		Trust trust.Level `json:"root_trust_level"`
	} `json:"trace"`
	RequestID string `json:"request_id"`
	DryRun    bool   `json:"dry_run"`
	Nonce     string `json:"nonce"`
	Timestamp moment `json:"timestamp"`
}

func (e translator) authorize(r request) (int, any, error) {
	body, err := bodyOf[authorizeBody](r)
	switch {
	case err != nil:
		return 0, nil, err
	case body.Agent.ID != "" && !r.By.Is(body.Agent.ID):
		return 0, nil, r.By.Impersonates("agent.id", body.Agent.ID)
	}
	asked := body.ToolCall
	asked.Trust = trust.Lowest(known(asked.Trust), known(body.Context.Trust), known(body.Trace.Trust))
	asked.Setting = guard.Setting{Environment: body.Agent.Environment, SensitiveData: body.Context.SensitiveData}
	r.By.Key = cmp.Or(body.RequestID, r.By.Key)
	proposal := actions.Proposal{Proposal: asked, Signature: mesh.Signature{Body: r.Data, Header: r.Header.Get("X-Aegis-Request-Signature")}}
	answer, err := e.decide(r, body, proposal)
	var needed any
	if answer.Approval.ID != "" {
		needed = object{
			"approval_id": answer.Approval.ID, "status": statuses[approval.StatusPending], "approver_group": groupOf(answer.ApproverGroups),
			"expires_at": answer.Approval.ExpiresAt, "action_hash": answer.ActionHash,
		}
	}
	reply := object{
		"dry_run": body.DryRun, "decision_id": answer.DecisionID, "decision": answer.Decision, "reason": answer.Reason, "matched_policies": answer.Rules,
		"risk_level": answer.Risk, "risk_score": riskScores[answer.Risk], "root_trust_level": answer.Trust, "approval": needed,
	}
	blank(reply, answer, asked)
	return http.StatusOK, reply, err
}

func (e translator) decide(r request, body authorizeBody, proposal actions.Proposal) (actions.Authorization, error) {
	if body.DryRun {
		return e.Actions.Rehearse(r.Context(), r.By, proposal)
	}
	if body.Nonce != "" {
		if err := e.Actions.Screen(r.Context(), r.By, proposal.Signature, body.Nonce, body.Timestamp.Time); err != nil {
			return actions.Authorization{}, err
		}
	}
	return e.Actions.Authorize(r.Context(), r.By, proposal)(r.Context())
}

// blank has the SDK blank what policy keeps from the tool. It can do so only for whole arguments of an action that is allowed at once.
func blank(reply object, answer actions.Authorization, asked guard.Proposal) {
	wanted, _ := redact.Fields(asked.Parameters, answer.Redact.Tool)
	if answer.Decision == guard.Deny || bytes.Equal(wanted, asked.Parameters) {
		return
	}
	var fields []string
	blanked := codec.ObjectOf(wanted)
	for _, given := range codec.ObjectOf(asked.Parameters) {
		if !bytes.Equal(given.Value, blanked.Get(given.Name)) {
			fields = append(fields, given.Name)
		}
	}
	if answer.Decision == guard.Allow {
		reply["decision"], reply["redacted_fields"] = "redact", fields
		return
	}
	reply["decision"], reply["approval"] = guard.Deny, nil
	reply["reason"] = "policy wants an approval and blanks " + strings.Join(fields, ", ") + ", and this SDK cannot do both"
}

// moment is a time in RFC 3339, or in seconds since 1970.
type moment struct{ time.Time }

func (m *moment) UnmarshalJSON(data []byte) error {
	if seconds, err := strconv.ParseFloat(string(data), 64); err == nil {
		m.Time = time.Unix(int64(seconds), 0)
		return nil
	}
	return m.Time.UnmarshalJSON(data)
}

// known takes a level that does not exist for an untrusted one, as AegisAgent does.
func known(level trust.Level) trust.Level {
	if level.Check() != nil {
		return trust.External
	}
	return level
}

func groupOf(groups []string) string { return cmp.Or(strings.Join(groups, ","), "default") }

func (e translator) setPolicy(r request) (int, any, error) {
	body, err := bodyOf[struct {
		Key    string `json:"policy_key"`
		Name   string `json:"name"`
		Source string `json:"body"`
	}](r)
	if err != nil {
		return 0, nil, err
	}
	policy, err := e.Policies.SetPolicy(r.Context(), r.By, body.Key, guard.Text{Source: body.Source, Description: body.Name})
	return http.StatusCreated, policyRow(policy), err
}

func policyRow(p guard.Policy) any {
	return object{
		"id": p.Name, "policy_key": p.Name, "name": cmp.Or(p.Description, p.Name), "language": "cedar", "body": p.Source,
		"version": p.Version, "status": "active", "created_by": p.SetBy, "created_at": p.SetAt,
	}
}

func (e translator) setTool(r request) (any, error) {
	body, err := bodyOf[struct {
		Key     string `json:"skill_key"`
		Risk    string `json:"default_risk"`
		Actions []struct {
			guard.ActionProfile
			Key              string        `json:"action_key"`
			ApprovalRequired bool          `json:"approval_required"`
			DefaultDecision  guard.Outcome `json:"default_decision"`
		} `json:"actions"`
	}](r)
	if err != nil {
		return nil, err
	}
	var given guard.Actions
	for _, a := range body.Actions {
		a.Action = a.Key
		a.Risk = cmp.Or(a.Risk, guard.Risk(body.Risk))
		if a.DefaultDecision == guard.Deny {
			a.AtLeast = guard.Deny
		} else if a.ApprovalRequired || a.DefaultDecision == guard.RequireApproval {
			a.AtLeast = guard.RequireApproval
		}
		given.Actions = append(given.Actions, a.ActionProfile)
	}
	tool, err := e.Policies.SetTool(r.Context(), r.By, body.Key, given)
	return object{"status": "success", "skill_id": tool.Name}, err
}

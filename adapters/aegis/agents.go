package aegis

import (
	"context"
	"net/http"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/agents"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
)

func (e translator) agentRoutes() {
	e.server.Foreign("POST "+prefix+"/v1/agents/register", e.register, failure)
	list(e, "/v1/agents", func(r request, paging paging.Request) (paging.Page[agents.Agent], error) {
		return e.Agents.Agents(r.Context(), agents.AgentFilter{}, paging)
	}, func(a agents.Agent) any {
		return object{"id": a.ID, "agent_key": a.ID, "name": a.ID, "status": standing(a.Frozen, false), "risk_tier": a.Tier.OrLow(), "created_at": a.RegisteredAt}
	})
	type sanction func(context.Context, command.Caller, string, mesh.Sanction) (agents.Standing, error)
	for verb, step := range map[string]struct {
		action string
		apply  sanction
	}{"freeze": {"agent_frozen", e.Agents.Freeze}, "unfreeze": {"agent_unfrozen", e.Agents.Unfreeze}, "revoke": {"agent_revoked", e.Agents.Revoke}} {
		e.route(http.MethodPost, "/v1/agents/{id}/"+verb, func(r request) (any, error) {
			body, err := bodyOf[mesh.Sanction](r)
			if err != nil {
				return nil, err
			}
			now, err := step.apply(r.Context(), r.By, r.PathValue("id"), body)
			return object{"status": standing(now.Frozen, now.Revoked), "action": step.action, "agent_id": now.ID, "reason_recorded": body.Reason != ""}, err
		})
	}
}

func (e translator) register(r request) (int, any, error) {
	body, err := bodyOf[struct {
		ID         string     `json:"agent_key"`
		Tier       guard.Tier `json:"risk_tier"`
		SigningKey string     `json:"signing_key"`
	}](r)
	if err != nil {
		return 0, nil, err
	}
	if err := access.CheckName("agent_key", body.ID); err != nil {
		return 0, nil, err
	}
	token, isNew, err := e.Agents.Admit(r.Context(), r.By, body.ID)
	// As in AegisAgent, registering again leaves the tier alone.
	if err == nil && isNew && body.Tier.Rank() > 0 {
		_, err = e.Agents.SetTier(r.Context(), command.As(r.By.Principal), body.ID, mesh.Rating{Tier: body.Tier, Reason: "it registered so"})
	}
	if err == nil && body.SigningKey != "" {
		err = e.Agents.SetSigningKey(r.Context(), r.By, body.ID, body.SigningKey)
	}
	status := http.StatusOK
	if isNew {
		status = http.StatusCreated
	}
	return status, object{"id": body.ID, "agent_key": body.ID, "agent_token": token}, err
}

func standing(frozen, revoked bool) string {
	switch {
	case revoked:
		return "revoked"
	case frozen:
		return "frozen"
	default:
		return "active"
	}
}

package mesh

import (
	"cmp"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const maxReasonBytes = 1000

// Sanction is the request to freeze, unfreeze or revoke an agent.
type Sanction struct {
	Reason string `json:"reason,omitzero" maxLength:"1000" doc:"Kept in the event."`
}

func (r Registry) sanctioned(id string, sanction Sanction) (Agent, error) {
	if err := event.CheckLine("reason", sanction.Reason, maxReasonBytes); err != nil {
		return Agent{}, err
	}
	return r.Known(id)
}

// Freeze shuts an agent out until Unfreeze. Its inbox keeps filling.
func (r Registry) Freeze(id string, sanction Sanction) ([]event.Fact, error) {
	agent, err := r.sanctioned(id, sanction)
	if err != nil || agent.Frozen || agent.Revoked {
		return nil, err
	}
	return []event.Fact{Frozen{AgentID: id, Reason: sanction.Reason}}, nil
}

// Contain is Freeze for something that the agent did at that time. It yields to an admin who has unfrozen it since.
func (r Registry) Contain(id, reason string, at time.Time) ([]event.Fact, error) {
	if agent, _ := r.Agent(id); agent.UnfrozenAt.After(at) {
		return nil, nil
	}
	return r.Freeze(id, Sanction{reason})
}

// Unfreeze lets a frozen agent back in.
func (r Registry) Unfreeze(id string, sanction Sanction) ([]event.Fact, error) {
	agent, err := r.sanctioned(id, sanction)
	if agent.Revoked {
		return nil, agent.inGoodStanding()
	}
	if err != nil || !agent.Frozen {
		return nil, err
	}
	return []event.Fact{Unfrozen{AgentID: id, Reason: sanction.Reason}}, nil
}

// Revoke shuts an id out for good. A registered agent departs with it.
func (r Registry) Revoke(id string, sanction Sanction) ([]event.Fact, error) {
	agent, err := r.sanctioned(id, sanction)
	if err != nil || agent.Revoked {
		return nil, err
	}
	facts := []event.Fact{Revoked{AgentID: id, Reason: sanction.Reason}}
	if agent.Registered {
		facts = append(facts, r.departure(agent))
	}
	return facts, nil
}

// Grant is the request to give an agent a reading role.
type Grant struct {
	Role access.Role `json:"role,omitzero" enum:"auditor,analyst" doc:"Leave it out to take the role away."`
}

// AssignRole gives an agent a reading role, or takes it away.
func (r Registry) AssignRole(id string, grant Grant) ([]event.Fact, error) {
	agent, err := r.Known(id)
	if role := cmp.Or(grant.Role, access.Auditor); role != access.Auditor && role != access.Analyst {
		return nil, fault.InvalidField.At("role", "an agent can be an auditor or an analyst, not %.40q", grant.Role)
	}
	if err != nil || agent.Role == grant.Role {
		return nil, err
	}
	return []event.Fact{RoleAssigned{AgentID: id, Role: grant.Role}}, nil
}

// RevokeToken ends one token and leaves the agent's others working.
func (r Registry) RevokeToken(by access.Principal, id, tokenID string) ([]event.Fact, error) {
	if _, err := r.Managed(by, id); err != nil {
		return nil, err
	}
	switch token, _ := r.Token(tokenID); {
	case token.AgentID != id:
		return nil, fault.NotFound.At("token_id", "the agent %s has no token %.80q", id, tokenID)
	case !token.RevokedAt.IsZero():
		return nil, nil
	default:
		return []event.Fact{TokenRevoked{AgentID: id, TokenID: tokenID}}, nil
	}
}

// Package access holds the rules of who may do what: roles, keys and tokens.
package access

import (
	"slices"
	"strings"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// Role is a named set of permissions.
type Role string

// The roles.
const (
	Admin    Role = "admin"
	Approver Role = "approver"
	Auditor  Role = "auditor"
	Analyst  Role = "analyst"
	Enroller Role = "enroller"
)

// Roles lists every role.
func Roles() []Role { return []Role{Admin, Approver, Auditor, Analyst, Enroller} }

// Permission is something that only certain roles may do.
type Permission struct {
	action string
	roles  []Role
}

// The permissions. Any valid token may discover agents.
var (
	Administer    = Permission{"manage the mesh", []Role{Admin}}
	ActForAgent   = Permission{"beat or ack for an agent", []Role{Admin}}
	Enrol         = Permission{"register agents", []Role{Admin, Enroller}}
	SendAsKey     = Permission{"send messages, make calls or change memory with a key", []Role{Admin}}
	Approve       = Permission{"approve or reject", []Role{Admin, Approver}}
	ReadApprovals = Permission{"read approvals", []Role{Admin, Approver, Auditor}}
	ReadAll       = Permission{"read what others sent or received", []Role{Admin, Auditor}}
	Query         = Permission{"run SQL", []Role{Admin, Auditor, Analyst}}
	ReadMetrics   = Permission{"read metrics", []Role{Admin, Auditor, Analyst}}
)

// Principal is an authenticated caller.
type Principal struct {
	Actor event.Actor
	// Role is empty for an agent that was granted none.
	Role Role
	// Credential is the id behind the token that was presented. It is empty for an
	// agent that the broker has vouched for.
	Credential string
	// Renewal is set if the token is an API key's under a later master key, to that key's generation.
	Renewal int
	// Tokenless says that Slack has vouched for the holder of an API key, who showed no token.
	Tokenless bool
	// LoginID is set for a person who has signed on, whose Credential is their key.
	LoginID string `json:",omitzero"`
	// LoginToken lets a node ask the provider about them again. It is never stored.
	LoginToken LoginToken `json:"-"`
}

// Is reports whether the caller is that agent.
func (p Principal) Is(agent string) bool { return p.Actor == event.AgentActor(agent) }

// Can reports whether the role has the permission.
func (r Role) Can(permission Permission) bool { return slices.Contains(permission.roles, r) }

// Can reports whether the caller has the permission.
func (p Principal) Can(permission Permission) bool { return p.Role.Can(permission) }

// Need refuses a caller who lacks the permission.
func (p Principal) Need(permission Permission) error {
	if p.Can(permission) {
		return nil
	}
	return fault.Forbidden.New("%s may not %s; that takes the role %s", p.Actor, permission.action, spell(permission.roles))
}

// NeedAgentOr lets any agent through, and a key only with the permission.
func (p Principal) NeedAgentOr(permission Permission) error {
	if _, isAgent := p.Actor.Agent(); isAgent {
		return nil
	}
	return p.Need(permission)
}

// NeedSelfOr lets an agent act on itself, and others only with the permission.
func (p Principal) NeedSelfOr(agent string, permission Permission) error {
	if p.Is(agent) || p.Can(permission) {
		return nil
	}
	if _, isAgent := p.Actor.Agent(); isAgent {
		return p.Impersonates("id", agent)
	}
	return p.Need(permission)
}

// Impersonates is the refusal for a field that names someone other than the caller.
func (p Principal) Impersonates(field, other string) error {
	return fault.WrongIdentity.At(field, "the token belongs to %s, not to %.120q", p.Actor, other)
}

func spell(roles []Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return strings.Join(names, " or ")
}

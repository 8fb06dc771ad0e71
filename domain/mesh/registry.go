package mesh

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/table"
)

// Agent is what is known of an id. Owner, role, freeze and revocation outlast
// its registration.
type Agent struct {
	ID         string
	Owner      event.Actor
	Role       access.Role
	Frozen     bool
	UnfrozenAt time.Time
	Revoked    bool
	// Tier is empty for low.
	Tier      guard.Tier
	TierSetAt time.Time
	// SigningKey, if it has one, must have signed each request to act.
	SigningKey   access.Sealed
	Registered   bool
	RegisteredAt time.Time
	Capabilities []string
	Signals      []Signal
	// Allowed is all that it may hold when it registers with its own token.
	Allowed []string
	// Brokered says that its last registration was for AMQP, and EverBrokered that any was.
	Brokered, EverBrokered bool
	// PushTo is the endpoint, if its last registration was for push.
	PushTo string
	// Endpoint and WholeEndpoint are those of its last registration, for any transport.
	Endpoint      string
	WholeEndpoint access.Sealed
	Secret        access.Sealed
	// functions outlast a departure, so that a trigger's calls can wait for its return.
	functions []function.Declared
	// EverCallable says that it has at some time declared a function.
	EverCallable bool
	// Journal says that what is pushed to it is claimed with journal.
	Journal bool
	// versions has the newest first, and Latest is the id of the one that registered last.
	versions []Version
	Latest   string
}

func (a *Agent) declare(functions []function.Function) {
	a.functions, a.EverCallable = function.Declare(functions), a.EverCallable || len(functions) > 0
}

func (a Agent) inGoodStanding() error {
	switch {
	case a.Revoked:
		return fault.AgentRevoked.New("the agent %s was revoked", a.ID)
	case a.Frozen:
		return fault.AgentFrozen.New("the agent %s is frozen; an admin can unfreeze it", a.ID)
	default:
		return nil
	}
}

// Function returns one that the agent has declared.
func (a Agent) Function(name string) (function.Declared, error) {
	names := make([]string, len(a.functions))
	for i, declared := range a.functions {
		names[i] = declared.Name
		if declared.Name == name {
			return declared, nil
		}
	}
	return function.Declared{}, fault.UnknownFunction.At("target", "%s has no function %q; it declares %.300s",
		a.ID, name, fmt.Sprint(names))
}

// Token is one of an agent's credentials.
type Token struct {
	ID        string      `json:"id"`
	AgentID   string      `json:"agent_id"`
	IssuedBy  event.Actor `json:"issued_by"`
	IssuedAt  time.Time   `json:"issued_at"`
	RevokedAt time.Time   `json:"revoked_at,omitzero"`
	// Version is what was declared when it was issued, or with it since.
	Version string `json:"-"`
}

// Registry is every agent that ever registered.
type Registry struct {
	agents table.Table[Agent]
	tokens table.Table[Token]
	// revoked has the ids of the tokens that were revoked last, and revocations counts all that ever were.
	revoked     table.Table[string]
	revocations int
	// holders counts the registered agents that have each capability.
	holders   table.Table[int]
	versioned table.Table[string]
}

// Agent looks an id up, registered or not.
func (r Registry) Agent(id string) (Agent, bool) { return r.agents.Get(id) }

// All yields every agent, registered or not, in order of id.
func (r Registry) All() iter.Seq[Agent] { return r.agents.After("") }

// Known is Agent with a refusal for an id that never registered.
func (r Registry) Known(id string) (Agent, error) {
	agent, ok := r.Agent(id)
	if !ok {
		return Agent{}, Unknown("id", id)
	}
	return agent, nil
}

// Reached yields the registered agents that a message to the address would reach now.
func (r Registry) Reached(address event.Address) iter.Seq[string] {
	return func(yield func(string) bool) {
		if id, isUnicast := address.Agent(); isUnicast {
			yield(id)
			return
		}
		holds := func(capability string) bool { return address == event.Multicast(capability) }
		for agent := range r.agents.After("") {
			if agent.Registered && (address == event.Broadcast || slices.ContainsFunc(agent.Capabilities, holds)) && !yield(agent.ID) {
				return
			}
		}
	}
}

// Reachable refuses a recipient that is not registered.
func (r Registry) Reachable(field, id string) error {
	if agent, _ := r.Agent(id); !agent.Registered {
		return Unknown(field, id)
	}
	return nil
}

// Present refuses an agent that acts while it is not registered.
func (r Registry) Present(id string) error {
	if agent, _ := r.Agent(id); !agent.Registered {
		return fault.NotRegistered.New("the agent %.120q is not registered", id)
	}
	return nil
}

// Unknown is the refusal for a field that names no registered agent.
func Unknown(field, id string) error {
	return fault.UnknownAgent.At(field, "no agent %.120q is registered", id)
}

// Token looks a token up by id.
func (r Registry) Token(id string) (Token, bool) { return r.tokens.Get(id) }

// Tokens yields an agent's tokens whose ids sort after the given one.
func (r Registry) Tokens(agent, after string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		for token := range r.tokens.After(after) {
			if token.AgentID == agent && !yield(token) {
				return
			}
		}
	}
}

// Principal returns the agent that holds the token, if both are in good standing.
func (r Registry) Principal(token Token) (access.Principal, error) {
	if !token.RevokedAt.IsZero() {
		return access.Principal{}, fault.TokenRevoked.New("the token %s was revoked", token.ID)
	}
	principal, err := r.PrincipalOf(token.AgentID)
	principal.Credential = token.ID
	return principal, err
}

// PrincipalOf returns an agent that the broker has vouched for, if it is in good standing.
func (r Registry) PrincipalOf(id string) (access.Principal, error) {
	agent, err := r.Known(id)
	if err != nil {
		return access.Principal{}, err
	}
	if err := agent.inGoodStanding(); err != nil {
		return access.Principal{}, err
	}
	return access.Principal{Actor: event.AgentActor(agent.ID), Role: agent.Role}, nil
}

// AllTokens yields every token that works or was revoked lately.
func (r Registry) AllTokens() iter.Seq[Token] { return r.tokens.After("") }

// HasQueue refuses an agent whose inbox is not a queue in the broker.
func (r Registry) HasQueue(id string) error {
	agent, err := r.Known(id)
	if err == nil && (!agent.Brokered || agent.Revoked) {
		err = fault.InvalidField.At("id", "%s has no queue: it is revoked, or its transport is not amqp", id)
	}
	return err
}

// TakesMail refuses an agent that will never read anything again.
func (r Registry) TakesMail(id string) error {
	agent, err := r.Known(id)
	if err == nil && agent.Revoked {
		err = fault.InvalidField.At("id", "%s is revoked, and takes no mail", id)
	}
	return err
}

// MayUseBroker refuses a token that should have no login in the broker.
func (r Registry) MayUseBroker(token Token) error {
	if _, err := r.Principal(token); err != nil {
		return err
	}
	return r.HasQueue(token.AgentID)
}

// Evolve applies one event.
func (r Registry) Evolve(e event.Event) Registry {
	switch fact := e.Fact.(type) {
	case Registered:
		return r.register(fact, e.Actor, e.Recorded)
	case CapabilitiesAllowed:
		return r.update(fact.AgentID, func(a *Agent) { a.Allowed = slices.Concat(a.Allowed, fact.Capabilities) })
	case HandedOver:
		return r.handOver(fact)
	case Redeclared:
		return r.update(fact.AgentID, func(a *Agent) { a.declare(fact.Functions) })
	case SecretSet:
		return r.update(fact.AgentID, func(a *Agent) { a.Secret = fact.Secret })
	case Departed:
		return r.update(fact.AgentID, func(a *Agent) {
			a.Registered = false
			a.Capabilities = nil
		})
	case Frozen:
		return r.update(fact.AgentID, func(a *Agent) { a.Frozen = true })
	case Unfrozen:
		return r.update(fact.AgentID, func(a *Agent) {
			a.Frozen = false
			a.UnfrozenAt = e.Recorded
		})
	case Revoked:
		return r.update(fact.AgentID, func(a *Agent) { a.Revoked = true })
	case TierSet:
		return r.update(fact.AgentID, func(a *Agent) { a.setTier(fact.Tier, e.Recorded) })
	case SigningKeySet:
		return r.update(fact.AgentID, func(a *Agent) { a.SigningKey = fact.Key })
	case RoleAssigned:
		return r.update(fact.AgentID, func(a *Agent) { a.Role = fact.Role })
	case TokenIssued:
		agent, _ := r.Agent(fact.AgentID)
		r.tokens = r.tokens.With(fact.TokenID, Token{
			ID: fact.TokenID, AgentID: fact.AgentID, IssuedBy: e.Actor, IssuedAt: e.Recorded, Version: agent.Latest,
		})
	case TokenRevoked:
		return r.revokeToken(fact.TokenID, e.Recorded)
	}
	return r
}

func (r Registry) register(fact Registered, by event.Actor, at time.Time) Registry {
	r = r.update(fact.AgentID, func(a *Agent) {
		a.Owner = fact.Owner
		a.Registered = true
		a.RegisteredAt = at
		a.Capabilities, a.Signals = fact.Capabilities, fact.Signals
		a.Allowed = a.allowedAfter(fact, by)
		a.Endpoint, a.WholeEndpoint = fact.Endpoint, fact.WholeEndpoint
		a.Journal = fact.Journal
		a.Brokered = fact.Transport == TransportAMQP
		a.EverBrokered = a.EverBrokered || a.Brokered
		a.declare(fact.Functions)
		a.PushTo = ""
		if fact.Transport == TransportPush {
			a.PushTo = fact.Endpoint
		}
		a.remember(fact.Version())
	})
	agent, _ := r.Agent(fact.AgentID)
	if len(agent.versions) > 1 {
		r.versioned = r.versioned.With(agent.ID, agent.ID)
	}
	if token, known := r.Token(fact.TokenID); known {
		token.Version = agent.Latest
		r.tokens = r.tokens.With(token.ID, token)
	}
	return r
}

func (r Registry) update(id string, change func(*Agent)) Registry {
	agent, _ := r.Agent(id)
	agent.ID = id
	r.countHolder(agent, -1)
	change(&agent)
	r.countHolder(agent, +1)
	r.agents = r.agents.With(id, agent)
	return r
}

func (r *Registry) countHolder(agent Agent, delta int) {
	for _, capability := range agent.Capabilities {
		if count, _ := r.holders.Get(capability); count+delta == 0 {
			r.holders = r.holders.Without(capability)
		} else {
			r.holders = r.holders.With(capability, count+delta)
		}
	}
}

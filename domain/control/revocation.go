package control

import (
	"slices"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
)

// RevocationBatch is the most facts that RevokeKey gives at once, which fit one append.
const RevocationBatch = 500

// Revocation says what is to end with a key.
type Revocation struct {
	Keys   bool `json:"keys,omitzero" doc:"Also revoke the keys that it made, and those that they made."`
	Tokens bool `json:"tokens,omitzero" doc:"Also revoke the agents' tokens that it got, and with keys those that they got. A push agent that it registered last is unregistered."`
}

// RevokeKey ends a key, or all of a person's, and what they made if that is asked for.
// After a whole batch it must be decided again.
func (s State) RevokeKey(by access.Principal, id string, with Revocation) ([]event.Fact, error) {
	key, err := s.Keys.Find(id)
	if err != nil {
		return nil, err
	}
	ended := s.Keys.SamePerson(key)
	if with.Keys {
		for _, maker := range slices.Clone(ended) {
			ended = append(ended, s.Keys.MadeBy(maker.ID)...)
		}
	}
	var facts, own []event.Fact
	for _, key := range ended {
		switch {
		case !key.RevokedAt.IsZero():
		case key.ID == by.Credential:
			// It goes last, or the caller could not finish.
			own = append(own, access.KeyRevoked{KeyID: key.ID})
		default:
			facts = append(facts, access.KeyRevoked{KeyID: key.ID})
		}
	}
	if with.Tokens {
		tokens := s.TokensFrom(ended)
		// A push agent is given its calls without showing a token.
		for _, agent := range s.pushAgentsOf(ended) {
			departure, err := s.Agents.Unregister(by, agent)
			if err != nil {
				return nil, err
			}
			// The next departure says which capabilities are left without an agent, once this one has gone.
			for _, fact := range departure {
				s.Agents = s.Agents.Evolve(event.Event{Fact: fact})
			}
			facts = append(facts, departure...)
		}
		for _, token := range tokens {
			facts = append(facts, mesh.TokenRevoked{AgentID: token.AgentID, TokenID: token.ID})
		}
	}
	facts = slices.Concat(facts, own)
	return facts[:min(len(facts), RevocationBatch)], nil
}

// TokensFrom returns the agents' tokens that those keys got, and that have not been revoked.
func (s State) TokensFrom(keys []access.Key) (tokens []mesh.Token) {
	issuers := actorsOf(keys)
	for token := range s.Agents.AllTokens() {
		if issuers[token.IssuedBy] && token.RevokedAt.IsZero() {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// pushAgentsOf returns the push agents whose latest token is one that those keys got.
func (s State) pushAgentsOf(keys []access.Key) (agents []string) {
	latest := map[string]mesh.Token{}
	for token := range s.Agents.AllTokens() {
		if !token.IssuedAt.Before(latest[token.AgentID].IssuedAt) {
			latest[token.AgentID] = token
		}
	}
	issuers := actorsOf(keys)
	for id, token := range latest {
		if agent, _ := s.Agents.Agent(id); agent.Registered && !agent.Revoked && agent.PushTo != "" && issuers[token.IssuedBy] {
			agents = append(agents, id)
		}
	}
	slices.Sort(agents)
	return agents
}

func actorsOf(keys []access.Key) map[event.Actor]bool {
	actors := map[event.Actor]bool{}
	for _, key := range keys {
		actors[event.KeyActor(key.ID)] = true
	}
	return actors
}

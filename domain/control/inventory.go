package control

import (
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
)

// maxListed bounds a list of tokens or of secrets.
const maxListed = 1000

// TokenList has the tokens of some master keys.
type TokenList struct {
	Items []HeldToken `json:"items" doc:"Up to 1,000 of them. Those of API keys come first."`
	Count int         `json:"count"`
}

// HeldToken describes a token, and does not give it away.
type HeldToken struct {
	ID         string      `json:"id"`
	Holder     event.Actor `json:"holder"`
	Name       string      `json:"name,omitzero" doc:"That of the API key."`
	Generation int         `json:"generation" doc:"That of the master key that made it."`
	IssuedBy   event.Actor `json:"issued_by"`
	IssuedAt   time.Time   `json:"issued_at"`
	Renewed    bool        `json:"renewed,omitzero" doc:"Its API key also has a token of the current master key."`
}

// WorkingTokens returns those that have not ended, of the master keys from one generation to another.
func (s State) WorkingTokens(from, to int, now time.Time) TokenList {
	tokens := TokenList{Items: []HeldToken{}}
	add := func(token HeldToken) {
		token.Generation = access.GenerationOf(token.ID)
		if token.Generation < from || token.Generation > to || token.Generation <= s.MasterKeys.Retired {
			return
		}
		if tokens.Count++; tokens.Count <= maxListed {
			tokens.Items = append(tokens.Items, token)
		}
	}
	for key := range s.Keys.After("") {
		if key.Status(now) != access.Active || key.IsPersonal() {
			continue
		}
		current := s.CredentialOf(key.ID, s.MasterKeys.Generation())
		addOwn := func(id string, by event.Actor, at time.Time) {
			add(HeldToken{ID: id, Holder: event.KeyActor(key.ID), Name: key.Name, IssuedBy: by, IssuedAt: at, Renewed: current != "" && current != id})
		}
		addOwn(key.ID, key.IssuedBy, key.IssuedAt)
		for renewal := range s.MasterKeys.Renewals.Under(key.ID + access.RenewedMark) {
			addOwn(access.RenewalID(key.ID, renewal.Generation), renewal.By, renewal.At)
		}
	}
	for token := range s.Agents.AllTokens() {
		if agent, _ := s.Agents.Agent(token.AgentID); token.RevokedAt.IsZero() && !agent.Revoked {
			add(HeldToken{ID: token.ID, Holder: event.AgentActor(token.AgentID), IssuedBy: token.IssuedBy, IssuedAt: token.IssuedAt})
		}
	}
	return tokens
}

// SecretList has some of the secrets that the mesh uses.
type SecretList struct {
	Items []HeldSecret `json:"items" doc:"Up to 1,000 of them."`
	Count int          `json:"count"`
}

// HeldSecret names what has a secret.
type HeldSecret struct {
	Kind string `json:"kind" enum:"secret,server,channel,trigger,agent"`
	Name string `json:"name"`
}

// SecretsBefore returns those in use that were set before the master key with that fingerprint. The log
// keeps their ciphertexts for good, so an earlier key opens them until they are changed where they come from.
func (s State) SecretsBefore(fingerprint string, now time.Time) SecretList {
	secrets := SecretList{Items: []HeldSecret{}}
	add := func(kind, name string, values ...access.Sealed) {
		if !slices.ContainsFunc(values, func(v access.Sealed) bool { return v != access.Sealed{} && v.MasterKey != fingerprint }) {
			return
		}
		if secrets.Count++; secrets.Count <= maxListed {
			secrets.Items = append(secrets.Items, HeldSecret{kind, name})
		}
	}
	for stored := range s.Secrets.After("") {
		add("secret", stored.Set.Name, stored.Set.Value)
	}
	for server := range s.Servers.After("") {
		add("server", server.Setup.Name, server.Setup.Connection)
	}
	for channel := range s.Channels.After("") {
		add("channel", channel.Name, channel.URL, channel.Secret)
	}
	for trigger := range s.Triggers.After("") {
		add("trigger", trigger.ID, trigger.Secrets(now)...)
	}
	for agent := range s.Agents.All() {
		if !agent.Revoked {
			add("agent", agent.ID, agent.Secret, agent.SigningKey, agent.WholeEndpoint)
		}
	}
	return secrets
}

// Package control joins the subjects that share the control stream, where keys,
// registrations, triggers and policies have one order.
package control

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/channel"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/domain/secret"
	"github.com/parley/parley/domain/trigger"
)

// Format is the version of what a mesh keeps in its log.
const Format = 1

// StreamID is the id of the one stream in Streams.
const StreamID = "main"

// Streams is the category of the control stream.
var Streams = event.Category{Name: "control", Facts: slices.Concat(gateway.Facts, packaging.Facts, []event.Fact{
	MeshCreated{}, MasterKeyAdopted{}, RotationFinished{}, MasterKeyRetired{}, KeyRenewed{},
	access.KeyIssued{}, access.KeyShortened{}, access.KeyRevoked{}, access.KeyUpdated{},
	mesh.Arrived{}, mesh.Registered{}, mesh.Redeclared{}, mesh.Departed{},
	mesh.Frozen{}, mesh.Unfrozen{}, mesh.Revoked{},
	mesh.RoleAssigned{}, mesh.TokenIssued{}, mesh.TokenRevoked{}, mesh.SecretSet{},
	mesh.CapabilitiesAllowed{}, mesh.HandedOver{},
	trigger.Configured{}, trigger.SecretSet{}, trigger.StatusChanged{},
	guard.PolicySet{}, guard.PolicyRemoved{}, guard.ToolSet{}, guard.ToolRemoved{},
	channel.Set{}, channel.Disabled{}, channel.Removed{},
	mesh.TierSet{}, mesh.SigningKeySet{}, secret.Set{}, secret.Removed{},
	budget.Set{}, budget.Removed{},
	erasure.Enabled{},
})}

// MeshCreated is the first event of every mesh.
type MeshCreated struct {
	Format    int    `json:"format" doc:"The version of what the log holds."`
	MasterKey string `json:"master_key_fingerprint"`
}

func (MeshCreated) Header() event.Envelope { return event.Envelope{Type: "parley.mesh.created.v1"} }

// State is the fold of the control stream.
type State struct {
	Origin MeshCreated
	// LogID is the id of the event that has Origin.
	LogID    string
	Keys     access.Keyring
	Agents   mesh.Registry
	Triggers trigger.Catalogue
	Policies guard.Policies
	Tools    guard.Catalogue
	Channels channel.Channels
	Secrets  secret.Store
	Servers  gateway.Servers
	Budgets  budget.Budgets
	Packages packaging.Packages
	Erasable erasure.Switch

	MasterKeys MasterKeys
}

// Evolve applies one event.
func (s State) Evolve(e event.Event) State {
	if origin, ok := e.Fact.(MeshCreated); ok {
		s.Origin = origin
		s.LogID = e.ID
	}
	s.MasterKeys = s.evolveMasterKeys(e)
	s.Keys = s.Keys.Evolve(e)
	s.Agents = s.Agents.Evolve(e)
	s.Triggers = s.Triggers.Evolve(e)
	s.Policies = s.Policies.Evolve(e)
	s.Tools = s.Tools.Evolve(e)
	s.Channels = s.Channels.Evolve(e)
	s.Secrets = s.Secrets.Evolve(e)
	s.Servers = s.Servers.Evolve(e)
	s.Budgets = s.Budgets.Evolve(e)
	s.Packages = s.Packages.Evolve(e)
	s.Erasable = s.Erasable.Evolve(e)
	return s
}

// Join decides whether a node may serve this log. It founds the mesh in an empty one, and upgrades the default policy of an older one.
// The fingerprint is that of the first master key that the node knows of.
func (s State) Join(fingerprint string) ([]event.Fact, error) {
	switch {
	case s.Origin == MeshCreated{}:
		return []event.Fact{MeshCreated{Format: Format, MasterKey: fingerprint}, guard.Default()}, nil
	case s.Origin.Format > Format:
		return nil, fmt.Errorf("the log has format %d, and this release of Parley knows formats up to %d; upgrade Parley",
			s.Origin.Format, Format)
	case s.Origin.MasterKey != fingerprint:
		return nil, fmt.Errorf("the log was made with the master key whose fingerprint is %s, not with this one (%s); "+
			"give the right key in PARLEY_KEY or restore master.key", s.Origin.MasterKey, fingerprint)
	default:
		return s.Policies.Upgrade(), nil
	}
}

// Register decides on a registration, with its secret and its triggers. It keeps what the live versions of the agent declare.
func (s State) Register(
	by access.Principal, r mesh.Registration, credential access.Credential, vault trigger.Vault, live []string, now time.Time,
) ([]event.Fact, error) {
	if by.Is(r.ID) {
		if err := s.Packages.Any(r.ID).CheckCapabilities(r.Capabilities); err != nil {
			return nil, err
		}
	}
	facts, err := s.Agents.Register(by, s.Keys, r, credential, vault.MasterKey)
	if err != nil {
		return nil, err
	}
	registry := s.Agents
	for _, fact := range facts {
		registry = registry.Evolve(event.Event{Fact: fact})
	}
	agent, _ := registry.Agent(r.ID)
	merged := agent.Merged(live)
	pushSecret, err := s.Agents.SetSecret(r, vault)
	if err != nil {
		return nil, err
	}
	facts = slices.Concat(facts, agent.Redeclare(merged), pushSecret)
	if r.Triggers == nil {
		return facts, nil
	}
	triggers, err := s.Triggers.Declare(r.ID, r.Functions, r.Triggers, vault, now)
	if err != nil {
		return nil, err
	}
	return slices.Concat(facts, triggers, s.Triggers.Drop(r.ID, merged.Triggers)), nil
}

// Revoke shuts an agent out for good, and removes the triggers that it declared.
func (s State) Revoke(id string, sanction mesh.Sanction) ([]event.Fact, error) {
	facts, err := s.Agents.Revoke(id, sanction)
	if err != nil {
		return nil, err
	}
	for _, declared := range s.Triggers.DeclaredBy(id) {
		facts = append(facts, declared.SetStatus(trigger.StatusRemoved)...)
	}
	return facts, nil
}

// Confirm returns a caller as they are now, or refuses one who is shut out.
func (s State) Confirm(caller access.Principal, now time.Time) (access.Principal, error) {
	if agent, isAgent := caller.Actor.Agent(); isAgent && caller.Credential == "" {
		return s.Agents.PrincipalOf(agent)
	}
	if key, generation := access.SplitRenewal(caller.Credential); generation > 0 {
		caller.Credential, caller.Renewal = key, generation
	}
	if err := s.checkGeneration(caller); err != nil {
		return access.Principal{}, err
	}
	if token, ok := s.Agents.Token(caller.Credential); ok {
		return s.Agents.Principal(token)
	}
	if key, ok := s.Keys.Key(caller.Credential); ok {
		holder, err := key.Principal(now)
		holder.Renewal, holder.Tokenless = caller.Renewal, caller.Tokenless
		return holder, err
	}
	return access.Principal{}, UnknownToken()
}

// CheckStanding refuses an agent that is frozen or revoked, and a key that is revoked, when work that they have left is done for them.
func (s State) CheckStanding(actor event.Actor, now time.Time) error {
	if agent, isAgent := actor.Agent(); isAgent {
		_, err := s.Agents.PrincipalOf(agent)
		return err
	}
	key, _ := s.Keys.HeldBy(actor)
	if _, err := key.Principal(now); errors.Is(err, fault.TokenRevoked) {
		return err
	}
	return nil
}

// UnknownToken is the refusal for a token that this mesh did not issue.
func UnknownToken() error {
	return fault.Unauthenticated.New("this mesh did not issue the token, or revoked it long ago")
}

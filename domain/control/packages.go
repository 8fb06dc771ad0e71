package control

import (
	"maps"
	"slices"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/domain/secret"
)

// DeploymentRequest is an install or an upgrade that an admin has agreed to.
type DeploymentRequest struct {
	ID, Node  string
	IsUpgrade bool
	Stopped   bool
	Contents  packaging.Contents
	Settings  packaging.Settings
}

// RequestDeployment decides on beginning one, which takes the place of any that is open. An install that is done already only stores its secrets.
func (s State) RequestDeployment(by access.Principal, r DeploymentRequest, seal func(string) access.Sealed) ([]event.Fact, error) {
	name := r.Contents.Manifest.Name
	settings, err := r.Settings.Sorted(r.Contents.Manifest)
	if err != nil {
		return nil, err
	}
	if err := s.checkDeployable(name, r.IsUpgrade); err != nil {
		return nil, err
	}
	p := s.Packages.Any(name)
	release := packaging.SetUp(r.ID, r.Contents, settings, p.Current, s.Secrets)
	if p.IsDeploying() && p.Last.Node == r.Node && release.SameAs(p.Last.Release) && len(settings.Secrets) == 0 {
		return nil, nil
	}
	if p.Current.Exists() && !r.IsUpgrade && !release.SameAs(p.Current) {
		return nil, fault.VersionConflict.At("name", "%s %s is installed already; replace it with 'parley upgrade %s'", name, p.Current.Manifest.Version, name)
	}

	requested := packaging.Requested{Name: name, Release: release, Node: r.Node, Stopped: r.Stopped}
	for _, variable := range slices.Sorted(maps.Keys(settings.Secrets)) {
		set, err := packaging.SecretsAfter(s.Secrets, requested.NewSecrets).Put(packaging.OwnSecret(name, variable), settings.Secrets[variable], seal)
		if err != nil {
			return nil, fault.Within("secrets."+variable, err)
		}
		requested.NewSecrets = append(requested.NewSecrets, set[0].(secret.Set))
	}
	if err := release.CheckSecrets(packaging.SecretsAfter(s.Secrets, requested.NewSecrets)); err != nil {
		return nil, err
	}
	if p.Current.Exists() && !r.IsUpgrade {
		return asFacts(requested.NewSecrets), nil
	}
	facts := append(p.Cancel("a later request took its place"), requested)
	if capabilities := r.Contents.Manifest.Capabilities; p.Current.Exists() && len(capabilities) > 0 {
		allowed, err := s.Agents.Allow(by, s.Keys, name, mesh.Allowance{Capabilities: capabilities})
		return append(facts, allowed...), err
	}
	return facts, nil
}

func (s State) checkDeployable(name string, isUpgrade bool) error {
	if isUpgrade {
		if _, err := s.Packages.Installed(name); err != nil {
			return err
		}
	}
	return fault.First(s.Packages.CheckRoom(name), s.CheckPackageID(name))
}

// CheckPackageID refuses a package that would become an agent that is somebody else.
func (s State) CheckPackageID(name string) error {
	switch agent, _ := s.Agents.Agent(name); {
	case agent.Revoked:
		return fault.AgentRevoked.New("the agent %s was revoked, so a package needs another name", name)
	case agent.Registered && !s.Packages.Any(name).Current.Exists():
		return fault.VersionConflict.At("name", "an agent %s is registered, and the package would take its place; "+
			"if that is meant, first run 'parley agents unregister %s'", name, name)
	default:
		return nil
	}
}

func asFacts(secrets []secret.Set) (facts []event.Fact) {
	for _, set := range secrets {
		facts = append(facts, set)
	}
	return facts
}

// FinishDeployment decides on a release that was built and tried. An install registers the agent, which belongs
// to the admin who asked, and has no token, trigger or role that an earlier agent of that id had.
func (s State) FinishDeployment(name, releaseID string, key access.MasterKey) ([]event.Fact, error) {
	p := s.Packages.Any(name)
	if !p.IsDeploying() || p.Last.Release.ID != releaseID {
		return nil, fault.VersionConflict.New("the deployment has been cancelled")
	}
	manifest := p.Last.Release.Manifest
	deployed := append(asFacts(p.NewSecrets), packaging.Deployed{Name: name, ReleaseID: releaseID, Version: manifest.Version})
	if p.Current.Exists() {
		return deployed, nil
	}
	if err := s.CheckPackageID(name); err != nil {
		return nil, err
	}
	registration := mesh.Registration{ID: name, Capabilities: manifest.Capabilities, Transport: mesh.TransportInbox}
	registering, err := s.Agents.Register(access.Principal{Actor: p.Last.By, Role: access.Admin}, s.Keys, registration, access.Credential{}, key)
	if err != nil {
		return nil, err
	}
	facts := s.stripAgent(name)
	for _, fact := range registering {
		switch fact := fact.(type) {
		case mesh.TokenIssued: // Each node gets a token of its own when it starts the process.
		case mesh.Registered:
			fact.Owner = p.Last.By
			facts = append(facts, fact)
		default:
			facts = append(facts, fact)
		}
	}
	return append(facts, deployed...), nil
}

// stripAgent ends the tokens, the triggers and the role of an id that begins or ceases to be a package.
func (s State) stripAgent(id string) []event.Fact {
	facts := s.Triggers.Drop(id, nil)
	for token := range s.Agents.Tokens(id, "") {
		if token.RevokedAt.IsZero() {
			facts = append(facts, mesh.TokenRevoked{AgentID: id, TokenID: token.ID})
		}
	}
	if agent, _ := s.Agents.Agent(id); agent.Role != "" {
		facts = append(facts, mesh.RoleAssigned{AgentID: id})
	}
	return facts
}

// FailDeployment decides on ending the open deployment, if it is of that release.
func (s State) FailDeployment(name, releaseID, reason string) []event.Fact {
	p := s.Packages.Any(name)
	if releaseID != p.Last.Release.ID {
		return nil
	}
	return p.Cancel(reason)
}

// StopPackage decides on having a package stay stopped. That cancels an install or an upgrade.
func (s State) StopPackage(name string) ([]event.Fact, error) {
	p, err := s.Packages.Known(name)
	if err != nil {
		return nil, err
	}
	facts := p.Cancel("it was stopped")
	if p.Current.Exists() && p.Enabled {
		facts = append(facts, packaging.Disabled{Name: name})
	}
	return facts, nil
}

// UninstallPackage decides on the end of a package, with its own secrets, its agent, and that agent's triggers and role.
func (s State) UninstallPackage(by access.Principal, name string) ([]event.Fact, error) {
	p, err := s.Packages.Known(name)
	if err != nil {
		return nil, err
	}
	facts := p.Cancel("it was uninstalled")
	for stored := range s.Secrets.ByName.Under(name) {
		if own := stored.Set.Name; packaging.OwnsSecret(name, own) && s.Servers.UserOf(own) == "" {
			facts = append(facts, secret.Removed{Name: own})
		}
	}
	// The id of a package that was never installed may be another agent's by now.
	if p.Current.Exists() {
		facts = append(facts, s.stripAgent(name)...)
	}
	if agent, _ := s.Agents.Agent(name); agent.Registered && p.Current.Exists() {
		departure, err := s.Agents.Unregister(by, name)
		if err != nil {
			return nil, err
		}
		facts = append(facts, departure...)
	}
	return append(facts, packaging.Uninstalled{Name: name}), nil
}

// ProcessTokens returns the working tokens that nodes have got for a package's processes.
func (s State) ProcessTokens(name string) (tokens []mesh.Token) {
	for token := range s.Agents.Tokens(name, "") {
		if token.IssuedBy == event.System && token.RevokedAt.IsZero() {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// MayUse reports whether an agent may use a server: as the server says, or as the package that it is.
func (s State) MayUse(id string, server gateway.Server) bool {
	agent, _ := s.Agents.Agent(id)
	return server.Admits(id, agent.Capabilities) || server.Connects() && s.Packages.Any(id).WantsServer(server.Setup.Name)
}

// RemoveSecret decides on the end of one that no server or package needs.
func (s State) RemoveSecret(name string) ([]event.Fact, error) {
	if user := s.Servers.UserOf(name); user != "" {
		return nil, fault.InvalidField.At("name", "the server %s needs it", user)
	}
	if user := s.Packages.NeederOf(name); user != "" {
		return nil, fault.InvalidField.At("name", "the package %s needs it", user)
	}
	_, err := s.Secrets.Sealed(name)
	return []event.Fact{secret.Removed{Name: name}}, err
}

package packaging

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/secret"
	"github.com/parley/parley/domain/table"
)

const (
	maxPackages = 500
	// failureKept is how long an install that failed is at least remembered, so that its cause and its log can be read.
	failureKept = time.Hour
)

// Facts are this package's part of the control stream.
var Facts = []event.Fact{Requested{}, Deployed{}, Failed{}, Enabled{}, Disabled{}, Uninstalled{}}

// Requested begins a deployment, which is an install or an upgrade. One node tries it, and the others follow if it works.
type Requested struct {
	Name       string       `json:"name"`
	Release    Release      `json:"release"`
	Node       string       `json:"node"`
	Stopped    bool         `json:"stopped,omitzero" doc:"An install is not to start it."`
	NewSecrets []secret.Set `json:"new_secrets,omitzero" doc:"Those that came with the request. They are set only if it succeeds."`
}

// Deployed makes the requested release the package's own.
type Deployed struct {
	Name      string `json:"name"`
	ReleaseID string `json:"release_id"`
	Version   string `json:"version"`
}

// Failed ends a deployment, and leaves the package as it was.
type Failed struct {
	Name      string `json:"name"`
	ReleaseID string `json:"release_id"`
	Reason    string `json:"reason"`
}

// Enabled has a package run, at once if it is waiting to be restarted.
type Enabled struct {
	Name string `json:"name"`
}

// Disabled has a package stop, and stay stopped.
type Disabled struct {
	Name string `json:"name"`
}

// Uninstalled ends a package.
type Uninstalled struct {
	Name string `json:"name"`
}

func (f Requested) Header() event.Envelope {
	return event.Envelope{Type: "parley.package.requested.v1", Subject: f.Name}
}

func (f Deployed) Header() event.Envelope {
	return event.Envelope{Type: "parley.package.deployed.v1", Subject: f.Name}
}

func (f Failed) Header() event.Envelope {
	return event.Envelope{Type: "parley.package.failed.v1", Subject: f.Name}
}

func (f Enabled) Header() event.Envelope {
	return event.Envelope{Type: "parley.package.enabled.v1", Subject: f.Name}
}

func (f Disabled) Header() event.Envelope {
	return event.Envelope{Type: "parley.package.disabled.v1", Subject: f.Name}
}

func (f Uninstalled) Header() event.Envelope {
	return event.Envelope{Type: "parley.package.uninstalled.v1", Subject: f.Name}
}

// DeploymentStatus says how far a deployment has got.
type DeploymentStatus string

// The statuses of a deployment.
const (
	DeploymentOpen      DeploymentStatus = "in_progress"
	DeploymentSucceeded DeploymentStatus = "succeeded"
	DeploymentFailed    DeploymentStatus = "failed"
)

// Deployment is an install or an upgrade.
type Deployment struct {
	Release Release          `json:"release"`
	Node    string           `json:"node" doc:"The one that tries it."`
	Status  DeploymentStatus `json:"status" enum:"in_progress,succeeded,failed"`
	Reason  string           `json:"reason,omitzero" doc:"Why it failed."`
	By      event.Actor      `json:"requested_by"`
	At      time.Time        `json:"requested_at"`
}

// Package is one as it stands.
type Package struct {
	Name string `json:"name"`
	// Install tells it from an earlier package of that name.
	Install string `json:"install"`
	// Current is zero until the first deployment has succeeded.
	Current    Release     `json:"current"`
	DeployedBy event.Actor `json:"deployed_by"`
	DeployedAt time.Time   `json:"deployed_at,omitzero"`
	// Last is the latest deployment.
	Last Deployment `json:"last"`
	// NewSecrets are those of that deployment, while it is open.
	NewSecrets []secret.Set `json:"new_secrets,omitzero"`
	Enabled    bool         `json:"enabled"`
	// SwitchedAt is when it was last enabled or disabled.
	SwitchedAt time.Time `json:"switched_at,omitzero"`
}

// IsDeploying reports whether its last deployment is still open.
func (p Package) IsDeploying() bool { return p.Last.Status == DeploymentOpen }

// NeverInstalled reports whether it is only the record of an install that failed.
func (p Package) NeverInstalled() bool { return !p.Current.Exists() && !p.IsDeploying() }

// Evolve applies one event that is about this package.
func (p Package) Evolve(e event.Event) Package {
	switch fact := e.Fact.(type) {
	case Requested:
		if !p.Current.Exists() {
			p = Package{Name: fact.Name, Install: fact.Release.ID, Enabled: !fact.Stopped}
		}
		p.Last = Deployment{Release: fact.Release, Node: fact.Node, Status: DeploymentOpen, By: e.Actor, At: e.Recorded}
		p.NewSecrets = fact.NewSecrets
	case Deployed:
		p.Last.Status, p.NewSecrets = DeploymentSucceeded, nil
		p.Current, p.DeployedBy, p.DeployedAt = p.Last.Release, p.Last.By, e.Recorded
	case Failed:
		p.Last.Status, p.Last.Reason, p.NewSecrets = DeploymentFailed, fact.Reason, nil
	case Enabled:
		p.Enabled, p.SwitchedAt = true, e.Recorded
	case Disabled:
		p.Enabled, p.SwitchedAt = false, e.Recorded
	}
	return p
}

// releases returns those that may have a process: the current one, and one that is being tried.
func (p Package) releases() []Release {
	if p.IsDeploying() {
		return []Release{p.Current, p.Last.Release}
	}
	return []Release{p.Current}
}

// WantsServer reports whether its agent was given a server of the gateway.
func (p Package) WantsServer(name string) bool {
	return p.Current.Exists() && slices.ContainsFunc(p.releases(), func(r Release) bool { return slices.Contains(r.Manifest.Tools, name) })
}

// CheckCapabilities keeps an installed package's agent to what its manifest lists.
func (p Package) CheckCapabilities(capabilities []string) error {
	if !p.Current.Exists() {
		return nil
	}
	for _, capability := range capabilities {
		if !slices.ContainsFunc(p.releases(), func(r Release) bool { return slices.Contains(r.Manifest.Capabilities, capability) }) {
			return fault.Forbidden.At("capabilities", "%s is a package, whose %s does not list %.100q", p.Name, ManifestFile, capability)
		}
	}
	return nil
}

// Packages is every package.
type Packages struct{ ByName table.Table[Package] }

// Evolve applies one event.
func (all Packages) Evolve(e event.Event) Packages {
	switch fact := e.Fact.(type) {
	case Uninstalled:
		all.ByName = all.ByName.Without(fact.Name)
	case Requested, Deployed, Failed, Enabled, Disabled:
		name := fact.Header().Subject
		all.ByName = all.ByName.With(name, all.Any(name).Evolve(e))
		for p := range all.After("") {
			if p.Name != name && p.NeverInstalled() && e.Recorded.Sub(p.Last.At) > failureKept {
				all.ByName = all.ByName.Without(p.Name)
			}
		}
	}
	return all
}

// After yields the packages whose names sort after the given one, those that were never installed too.
func (all Packages) After(name string) iter.Seq[Package] { return all.ByName.After(name) }

// Any returns the zero Package for an unknown name.
func (all Packages) Any(name string) Package {
	p, _ := all.ByName.Get(name)
	return p
}

// Known is Any with a refusal.
func (all Packages) Known(name string) (Package, error) {
	p, exists := all.ByName.Get(name)
	if !exists {
		return p, fault.NotFound.At("name", "no package %.100q is installed", name)
	}
	return p, nil
}

// Installed is Known for one that has a release.
func (all Packages) Installed(name string) (Package, error) {
	p, err := all.Known(name)
	switch {
	case err != nil || p.Current.Exists():
		return p, err
	case p.IsDeploying():
		return p, fault.NotFound.At("name", "%s is still being installed", name)
	default:
		return p, fault.NotFound.At("name", "%s is not installed, because %s", name, p.Last.Reason)
	}
}

// CheckRoom refuses a new package when there are too many.
func (all Packages) CheckRoom(name string) error {
	if _, exists := all.ByName.Get(name); !exists && all.ByName.Len() >= maxPackages {
		return fault.LimitReached.New("there are %d packages already, counting the installs that failed in the last hour", maxPackages)
	}
	return nil
}

// NeederOf returns a package that cannot do without the secret, or "".
func (all Packages) NeederOf(name string) string {
	for p := range all.After("") {
		if slices.ContainsFunc(p.releases(), func(r Release) bool { return r.needs(name) }) {
			return p.Name
		}
	}
	return ""
}

// OwnsSecret reports whether a secret is one that is kept for that package.
func OwnsSecret(pkg, name string) bool {
	variable, isUnder := strings.CutPrefix(name, OwnSecret(pkg, ""))
	return isUnder && variableName.MatchString(variable)
}

// Cancel decides on ending the open deployment, if there is one.
func (p Package) Cancel(reason string) []event.Fact {
	if !p.IsDeploying() {
		return nil
	}
	return []event.Fact{Failed{p.Name, p.Last.Release.ID, reason}}
}

// SecretsAfter returns the secrets as they will be if a deployment with those new ones succeeds.
func SecretsAfter(store secret.Store, added []secret.Set) secret.Store {
	for _, set := range added {
		store = store.Evolve(event.Event{Fact: set})
	}
	return store
}
